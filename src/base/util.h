// Small things that every layer uses.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> // MIN, MAX
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(n) (UINT64_C(1) << (n))
#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

// -1, 0 or 1, for qsort.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define UNUSED __attribute__((unused))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_indirect)
#define AUTO_CLOSE CLEANUP(close_indirect)

static inline void free_indirect(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_indirect(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

// Takes a descriptor out of an AUTO_CLOSE variable.
static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline bool has_prefix(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

// For qsort over an array of strings.
static inline int compare_strings(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

// Borrowed bytes. `data` is NULL when there are none.
struct bytes {
	const uint8_t *data;
	size_t size;
};

// The part of [offset, offset + size) that lies inside `whole`.
static inline struct bytes bytes_slice(struct bytes whole, uint64_t offset, uint64_t size)
{
	if (offset >= whole.size)
		return (struct bytes){ 0 };
	return (struct bytes){ whole.data + offset, (size_t)MIN(size, whole.size - offset) };
}

bool bytes_equal(struct bytes a, struct bytes b);

// The exit status of a process that ran out of memory.
#define EXIT_OUT_OF_MEMORY 12

// Returns what an allocator returned, and ends the process if that is NULL.
__attribute__((returns_nonnull)) void *must_allocate(void *allocated);

// The caller frees the text.
PRINTF_LIKE(1, 0) char *must_vformat(const char *format, va_list arguments);

// Zeroed; the caller frees it.
#define NEW(type) ((type *)must_allocate(calloc(1, sizeof(type))))
#define NEW_ARRAY(type, count) ((type *)must_allocate(calloc(MAX(count, 1), sizeof(type))))
