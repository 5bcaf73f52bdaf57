#include "process/jit/index.h"

// Entries that one search looks at. It needs more only where one entry spans that many others.
#define MAX_OVERLAP_SEARCH 100000

void jit_index_add(struct jit_index *index, struct range range, uint64_t value)
{
	if (range.start >= range.end)
		return;
	vec_push(&index->entries, (struct jit_entry){ range, value });
	index->longest = MAX(index->longest, range_size(range));
	index->is_sorted = false;
}

const struct jit_entry *jit_index_find(struct jit_index *index, uint64_t addr)
{
	const struct jit_entry *best = NULL;

	if (!index->is_sorted)
		RANGE_SORT(index->entries.items, index->entries.count);
	index->is_sorted = true;

	size_t rank = RANGE_RANK(index->entries.items, index->entries.count, addr);

	for (size_t back = 1; back <= MIN(rank, MAX_OVERLAP_SEARCH); back++) {
		const struct jit_entry *entry = &index->entries.items[rank - back];

		if (addr - entry->range.start >= index->longest)
			break;
		if (addr < entry->range.end && (!best || entry->value > best->value))
			best = entry;
	}
	return best;
}
