// Which unit describes an address.
#pragma once

#include "debuginfo/private.h"

// NULL if none does. For a split unit, this is its skeleton.
struct unit *unit_table_find(struct debuginfo *info, uint64_t vaddr);
void unit_table_close(struct unit_table *table);

// Code, and the offset of the unit or DIE that describes it.
struct code_range {
	struct range range;
	uint64_t offset;
};

typedef VEC(struct code_range) code_ranges;

// Adds those ranges of a DIE that the linker kept.
void code_ranges_add(struct debuginfo *info, code_ranges *ranges, Dwarf_Die *die, uint64_t offset);

// Sorts the ranges and cuts them so that none overlap. Where they did, the inner one stays.
void code_ranges_finish(code_ranges *ranges);
