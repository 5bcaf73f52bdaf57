// How an ELF file asks to be loaded, from the headers at its start, in a file or in a core.
#pragma once

#include "base/arena.h"
#include "base/range.h"
#include "core/elf_records.h"

struct layout {
	struct elf_header header;
	struct program_header *programs;    // all of them
	const struct program_header *loads; // in order of address
	size_t load_count;		    // at least 1
};

// NULL unless the bytes start an executable or a shared library.
const struct layout *layout_parse(struct bytes start, struct arena *arena);

// The first program header of a type, or NULL.
const struct program_header *layout_find(const struct layout *layout, uint32_t type);

// The PT_LOAD on whose pages `vaddr` lies, or NULL.
const struct program_header *layout_load_at(const struct layout *layout, uint64_t vaddr,
					    uint64_t page_size);

// The vaddr that the start of the file has.
static inline uint64_t layout_base(const struct layout *layout)
{
	return layout->loads[0].vaddr - layout->loads[0].offset;
}

// The pages that all the loads take, once moved by `bias`.
struct range layout_range(const struct layout *layout, uint64_t bias, uint64_t page_size);

static inline uint64_t page_down(uint64_t addr, uint64_t page_size)
{
	return addr & -page_size;
}

static inline uint64_t page_up(uint64_t addr, uint64_t page_size)
{
	return page_down(addr + page_size - 1, page_size);
}
