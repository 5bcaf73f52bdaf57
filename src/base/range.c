#include "base/range.h"

static struct range *entry_at(const void *table, size_t stride, size_t index)
{
	return (struct range *)((char *)table + index * stride);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->end, a->end);
}

void range_sort(void *table, size_t count, size_t stride)
{
	// Most tables arrive in order.
	for (size_t i = 1; i < count; i++) {
		if (compare_ranges(entry_at(table, stride, i - 1), entry_at(table, stride, i)) >
		    0) {
			qsort(table, count, stride, compare_ranges);
			return;
		}
	}
}

size_t range_rank(const void *table, size_t count, size_t stride, uint64_t addr)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (entry_at(table, stride, middle)->start <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void *range_find(const void *table, size_t count, size_t stride, uint64_t addr)
{
	size_t rank = range_rank(table, count, stride, addr);
	struct range *entry = rank ? entry_at(table, stride, rank - 1) : NULL;

	return entry && addr < entry->end ? entry : NULL;
}
