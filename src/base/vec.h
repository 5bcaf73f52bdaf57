// A growing array. A zeroed one is empty. The macros evaluate `vec` more than once.
#pragma once

#include "base/util.h"

#define VEC(type) \
	struct { \
		type *items; \
		size_t count, capacity; \
	}

// Appends a value, which may be a compound literal.
#define vec_push(vec, ...) \
	do { \
		if ((vec)->count == (vec)->capacity) \
			(vec)->items = \
				vec_grow((vec)->items, &(vec)->capacity, sizeof(*(vec)->items)); \
		(vec)->items[(vec)->count] = (__VA_ARGS__); \
		(vec)->count++; \
	} while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_deinit(vec) \
	(free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

// Declares `item` as a pointer to each element in turn.
#define vec_for_each(item, vec) \
	for (typeof(&*(vec)->items) item = (vec)->items; \
	     item && item < (vec)->items + (vec)->count; item++)

// For a local vector: CLEANUP(vec_cleanup) VEC(int) numbers = { 0 };
#define vec_cleanup free_indirect

static inline void *vec_grow(void *items, size_t *capacity, size_t item_size)
{
	*capacity = *capacity ? 2 * *capacity : 16;
	return must_allocate(reallocarray(items, *capacity, item_size));
}
