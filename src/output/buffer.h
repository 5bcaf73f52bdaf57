// A stream into memory.
#pragma once

#include <stdio.h>

#include "base/util.h"

struct buffer {
	FILE *stream;
	char *text;
	size_t size;
};

static inline FILE *buffer_open(struct buffer *buffer)
{
	buffer->stream = must_allocate(open_memstream(&buffer->text, &buffer->size));
	return buffer->stream;
}

// What was written, which the caller frees. `size` stays valid.
static inline char *buffer_close(struct buffer *buffer)
{
	bool failed = ferror(buffer->stream);

	failed |= fclose(buffer->stream) != 0;
	return must_allocate(failed ? NULL : buffer->text);
}
