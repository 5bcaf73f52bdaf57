#include "base/error.h"

#include <stdio.h>
#include <string.h>

#include "base/limits.h"

bool error_set(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
	return false;
}

void warnings_deinit(struct warnings *warnings)
{
	vec_deinit(&warnings->lines);
	arena_deinit(&warnings->arena);
}

void warnings_add(struct warnings *warnings, const char *format, ...)
{
	if (warnings->lines.count == LIMIT_WARNINGS)
		vec_push(&warnings->lines, "further warnings are left out");
	if (warnings->lines.count > LIMIT_WARNINGS)
		return;

	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *line = must_vformat(format, arguments);
	va_end(arguments);
	vec_for_each(known, &warnings->lines) {
		if (strcmp(*known, line) == 0)
			return;
	}
	vec_push(&warnings->lines, arena_strdup(&warnings->arena, line));
}
