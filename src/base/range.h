// Tables of address ranges, sorted once and searched by bisection. A table is an array of any
// struct whose first member is a struct range.
#pragma once

#include "base/util.h"

struct range {
	uint64_t start, end; // `end` is the first address after it
};

static inline bool range_holds(struct range range, uint64_t addr)
{
	return addr >= range.start && addr < range.end;
}

static inline uint64_t range_size(struct range range)
{
	return range.end - range.start;
}

// By start, and the longer first where two start together.
void range_sort(void *table, size_t count, size_t stride);
#define RANGE_SORT(table, count) range_sort(table, count, sizeof(*(table)))

// How many entries start at or below `addr`.
size_t range_rank(const void *table, size_t count, size_t stride, uint64_t addr);
#define RANGE_RANK(table, count, addr) range_rank(table, count, sizeof(*(table)), addr)

// The last entry that starts at or below `addr` if it holds `addr`, else NULL.
void *range_find(const void *table, size_t count, size_t stride, uint64_t addr);
#define RANGE_FIND(table, count, addr) \
	((typeof(&*(table)))range_find(table, count, sizeof(*(table)), addr))
