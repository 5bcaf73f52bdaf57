#include "cli/run/mark.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_MARK_SEARCH (1 * GIB) // of a stranger's core; ours has it in the first pages read

// It is in the name, for runs within runs, and again in the value, so that one copy lies within a
// page.
void mark_set(struct mark *ret)
{
	uint64_t random[2];
	char name[64];

	arc4random_buf(random, sizeof(random));
	snprintf(ret->text, sizeof(ret->text), "%016" PRIX64 "%016" PRIX64, random[0], random[1]);
	snprintf(name, sizeof(name), "COREWALK_RUN_%s", ret->text);
	setenv(name, ret->text, true);
}

// From the top, where the stack is. Servers that retitle themselves move it to the heap.
bool mark_is_in(const struct mark *mark, struct core *core)
{
	uint64_t budget = MAX_MARK_SEARCH;

	for (size_t i = core->segments.count; i-- > 0;) {
		const struct core_segment *segment = &core->segments.items[i];

		for (uint64_t done = 0; done < segment->dumped && budget;) {
			struct bytes view = bytes_slice(
				core_view(core, segment->range.start + done), 0, budget);

			if (!view.size)
				break;
			if (memmem(view.data, view.size, mark->text, strlen(mark->text)))
				return true;
			done += view.size;
			budget -= view.size;
		}
	}
	return false;
}
