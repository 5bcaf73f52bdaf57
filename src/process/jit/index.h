// Ranges of code that may overlap, since a JIT compiler reuses memory. A zeroed index is empty.
#pragma once

#include "base/range.h"
#include "base/vec.h"

struct jit_entry {
	struct range range;
	uint64_t value;
};

struct jit_index {
	VEC(struct jit_entry) entries;
	uint64_t longest;
	bool is_sorted;
};

// An empty range is left out.
void jit_index_add(struct jit_index *index, struct range range, uint64_t value);

// Of the entries that hold `addr`, the one with the highest value; NULL if there is none.
const struct jit_entry *jit_index_find(struct jit_index *index, uint64_t addr);
