// Units, each in a libdw handle of its own. To reach one unit in a handle on the whole file, libdw
// first sets up all those before it: for glibc that takes longer than all the rest of a warm run,
// and it reads parts that are not yet inflated or checked.
#pragma once

#include "debuginfo/private.h"

// Reads the length that starts a unit, a line table or a set of address ranges.
uint64_t unit_read_length(struct cursor *in, uint8_t *ret_offset_size);

// One of those, with its length field. Empty unless it lies inside the section.
struct bytes unit_get_contribution(struct dwarf_file *file, enum section_id id, uint64_t offset);

// Where the unit at `index` lies in .debug_info. False past the last.
bool unit_extent_at(struct debuginfo *info, struct dwarf_file *file, size_t index,
		    struct range *ret);

// A handle on the units in `extent`, which the caller closes. Its offsets count from there.
struct dwarf_view *units_view_open(struct debuginfo *info, struct dwarf_file *file,
				   struct range extent);

// Another handle on a unit that has one to itself, with other bytes as its .debug_str.
struct dwarf_view *unit_view_with_strings(const struct unit *unit, struct bytes strings);

// Kept until units_close(). NULL if it is damaged.
struct unit *unit_at(struct debuginfo *info, struct dwarf_file *file, uint64_t offset);
struct unit *unit_of(struct debuginfo *info, Dwarf_Die *die);
void units_close(struct debuginfo *info);

// A string attribute of that very DIE, or NULL.
const char *unit_string(struct debuginfo *info, Dwarf_Die *die, unsigned attribute);

// A constant or an offset of that very DIE, or `fallback`.
uint64_t unit_number(Dwarf_Die *die, unsigned attribute, uint64_t fallback);
