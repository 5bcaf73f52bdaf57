#include "image/rule.h"

#include <string.h>

const struct rule *rule_copy(const struct rule *head, const struct recovery *registers,
			     struct arena *arena)
{
	size_t size = head->count * sizeof(*registers);
	struct rule *rule = arena_alloc(arena, 1, sizeof(*rule) + size);

	*rule = *head;
	memcpy(rule->registers, registers, size);
	return rule;
}
