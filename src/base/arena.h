// Memory that is freed all at once. A zeroed struct is an empty arena. Not thread-safe.
#pragma once

#include <stdarg.h>

#include "base/util.h"

struct arena {
	struct arena_block *newest;
	size_t used;
};

void arena_deinit(struct arena *arena);

// Zeroed and aligned for any type.
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t count, size_t size);
#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size);

// NULL gives NULL.
char *arena_strdup(struct arena *arena, const char *text);
char *arena_strndup(struct arena *arena, const char *text, size_t limit);
PRINTF_LIKE(2, 3) char *arena_printf(struct arena *arena, const char *format, ...);
PRINTF_LIKE(2, 0) char *arena_vprintf(struct arena *arena, const char *format, va_list arguments);

// Lower-case hex digits, as build-ids are written.
char *arena_hex(struct arena *arena, struct bytes bytes);
