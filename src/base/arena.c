#include "base/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <string.h>

// Blocks double in size, so that a small arena touches few pages and a large one has few blocks.
#define FIRST_BLOCK_SIZE (4 * KIB)
#define LARGEST_BLOCK_SIZE MIB

// Lets ASan see an access beyond one allocation, as it does for malloc.
#ifdef SANITIZED
#include <sanitizer/asan_interface.h>
#define GUARD_SIZE 8
#else
#define ASAN_POISON_MEMORY_REGION(start, size)
#define ASAN_UNPOISON_MEMORY_REGION(start, size)
#define GUARD_SIZE 0
#endif

struct arena_block {
	struct arena_block *older;
	size_t size;
	alignas(max_align_t) uint8_t data[];
};

void arena_deinit(struct arena *arena)
{
	while (arena->newest) {
		struct arena_block *block = arena->newest;

		arena->newest = block->older;
		free(block);
	}
	arena->used = 0;
}

static void arena_grow(struct arena *arena, size_t needed)
{
	size_t usual = arena->newest ? 2 * arena->newest->size : FIRST_BLOCK_SIZE;
	size_t size = MAX(needed, MIN(usual, LARGEST_BLOCK_SIZE));
	struct arena_block *block = must_allocate(calloc(1, sizeof(*block) + size));

	block->older = arena->newest;
	block->size = size;
	ASAN_POISON_MEMORY_REGION(block->data, size);
	*arena = (struct arena){ .newest = block };
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
	size_t total;

	if (__builtin_mul_overflow(count, size, &total) || total > SIZE_MAX / 4)
		must_allocate(NULL);
	total = roundup(total + GUARD_SIZE, alignof(max_align_t));
	if (!arena->newest || total > arena->newest->size - arena->used)
		arena_grow(arena, total);
	arena->used += total;

	uint8_t *start = arena->newest->data + arena->used - total;

	ASAN_UNPOISON_MEMORY_REGION(start, count * size);
	return start;
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size)
{
	void *copy = arena_alloc(arena, count, size);

	return count && size ? memcpy(copy, items, count * size) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return text ? arena_copy(arena, text, strlen(text) + 1, 1) : NULL;
}

char *arena_strndup(struct arena *arena, const char *text, size_t limit)
{
	size_t length = strnlen(text, limit);

	return memcpy(arena_alloc(arena, length + 1, 1), text, length);
}

char *arena_vprintf(struct arena *arena, const char *format, va_list arguments)
{
	AUTO_FREE char *text = must_vformat(format, arguments);

	return arena_strdup(arena, text);
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = arena_vprintf(arena, format, arguments);
	va_end(arguments);
	return text;
}

char *arena_hex(struct arena *arena, struct bytes bytes)
{
	static const char digits[] = "0123456789abcdef";
	char *text = arena_alloc(arena, 2 * bytes.size + 1, 1);

	for (size_t i = 0; i < bytes.size; i++) {
		text[2 * i] = digits[bytes.data[i] >> 4];
		text[2 * i + 1] = digits[bytes.data[i] & 15];
	}
	return text;
}
