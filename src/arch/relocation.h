// The relocations that assemblers use in unwind tables and DWARF.
#pragma once

#include "base/util.h"

struct relocation_kind {
	uint16_t machine;
	uint16_t type;
	uint8_t size;	  // of the field, which gets symbol + addend
	bool is_relative; // less the field's own address
};

// NULL for any other.
const struct relocation_kind *relocation_kind_find(uint16_t machine, uint64_t type);
