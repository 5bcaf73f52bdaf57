// Indexes that take long to make, kept in the cache. Each is one or more vectors of structs that
// have neither pointers nor padding.
#pragma once

#include "debuginfo/private.h"

#define SAVED_INDEX_PARTS 3

struct saved_index {
	const struct elf_file *file; // NULL for an index that is not to be kept
	const char *name;	     // to be changed with the layout of the structs
	uint64_t offset;	     // of what it is an index of
	struct saved_part {
		void *items; // the address of the vector's pointer, or NULL
		size_t *count, *capacity;
		size_t item_size;
	} parts[SAVED_INDEX_PARTS];
};

#define SAVED_PART(vec) \
	{ \
		&(vec)->items, &(vec)->count, &(vec)->capacity, sizeof(*(vec)->items) \
	}

// Fills the vectors, which must have no memory yet. False if the cache does not have them.
bool saved_index_load(struct debuginfo *info, const struct saved_index *index);
void saved_index_save(struct debuginfo *info, const struct saved_index *index);
