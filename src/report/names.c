#include "report/names.h"

#include <string.h>

static const char *const frame_kinds[] = {
	[KIND_PHYSICAL] = "physical",
	[KIND_INLINE] = "inline",
	[KIND_TAIL_CALL] = "tail-call",
	[KIND_INTERPRETED] = "interpreted",
};

static const char *const trusts[] = {
	[TRUST_CONTEXT] = "context",
	[TRUST_CFI] = "cfi",
	[TRUST_SIGNAL] = "signal",
	[TRUST_CODE_ANALYSIS] = "code-analysis",
	[TRUST_FRAME_POINTER] = "frame-pointer",
	[TRUST_SCAN] = "scan",
};

static const char *const stop_reasons[] = {
	[STOP_OUTERMOST] = "outermost",	      [STOP_MEMORY_MISSING] = "memory-missing",
	[STOP_CODE_MISSING] = "code-missing", [STOP_BAD_RETURN] = "bad-return",
	[STOP_NO_CALLER] = "no-caller",	      [STOP_LOOP] = "loop",
	[STOP_FRAME_LIMIT] = "frame-limit",
};

static const char *const module_statuses[] = {
	[MODULE_UNUSED] = "unused",
	[MODULE_VERIFIED] = "verified",
	[MODULE_UNVERIFIED] = "unverified",
	[MODULE_MISSING] = "missing",
};

const struct names frame_kind_names = { frame_kinds, ARRAY_SIZE(frame_kinds) };
const struct names trust_names = { trusts, ARRAY_SIZE(trusts) };
const struct names stop_reason_names = { stop_reasons, ARRAY_SIZE(stop_reasons) };
const struct names module_status_names = { module_statuses, ARRAY_SIZE(module_statuses) };

bool names_find(const struct names *names, const char *name, uint64_t *ret)
{
	for (size_t i = 0; i < names->count; i++) {
		if (strcmp(names->items[i], name) == 0) {
			*ret = i;
			return true;
		}
	}
	return false;
}
