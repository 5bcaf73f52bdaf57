#include "report/cause/summary.h"

#include <inttypes.h>
#include <string.h>

#define MAX_SUMMARY_PART 200

const char *one_line(struct arena *arena, const char *text, size_t limit)
{
	size_t length = strnlen(text, limit);

	while (length > 0 && ((uint8_t)text[length] & 0xc0) == 0x80)
		length--;

	char *line = arena_printf(arena, "%.*s%s", (int)length, text, text[length] ? "..." : "");

	for (char *at = line; (at = strpbrk(at, "\n\r\t"));)
		*at = ' ';
	return line;
}

const char *text_join(struct arena *arena, const char *start, const char *rest)
{
	return rest ? arena_printf(arena, "%s: %s", start, rest) : start;
}

static const char *describe_site(struct arena *arena, const struct report_site *site)
{
	const char *module =
		site->module && site->module->path ? basename(site->module->path) : NULL;

	if (!site->function)
		return arena_printf(arena, "%s+0x%" PRIx64, module ?: "", site->module_offset);

	const char *function = one_line(arena, site->function, MAX_SUMMARY_PART);

	if (site->file && site->line)
		return arena_printf(arena, "%s (%s:%u)", function, basename(site->file),
				    site->line);
	return module ? arena_printf(arena, "%s (%s)", function, module) : function;
}

const char *summary_write(struct arena *arena, const char *what, const struct report_frame *blamed,
			  const char *remark)
{
	const char *text = one_line(arena, what, MAX_SUMMARY_PART);

	if (blamed)
		text = arena_printf(arena, "%s in %s", text, describe_site(arena, blamed->site));
	if (remark)
		text = arena_printf(arena, "%s; %s", text, remark);
	return one_line(arena, text, SIZE_MAX);
}
