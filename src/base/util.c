#include "base/util.h"

#include <stdio.h>
#include <string.h>

bool bytes_equal(struct bytes a, struct bytes b)
{
	return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

void *must_allocate(void *allocated)
{
	if (!allocated)
		_exit(EXIT_OUT_OF_MEMORY);
	return allocated;
}

char *must_vformat(const char *format, va_list arguments)
{
	char *text;

	return must_allocate(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}
