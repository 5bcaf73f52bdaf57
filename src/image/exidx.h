// The unwind tables of Arm's exception-handling ABI: .ARM.exidx, and .ARM.extab behind it.
#pragma once

#include "image/image.h"

// Linkers merge the entries of neighbours that unwind alike, so one may hold several functions.
// Code that is marked as impossible to unwind has none: that mark is given to all code without
// tables.
bool exidx_entry_at(struct image *image, uint64_t vaddr, struct range *ret);

const struct rule *exidx_rule_at(struct image *image, uint64_t vaddr);

// `opcodes` undo a prologue. NULL if they are invalid, or refuse.
const struct rule *exidx_compile(struct bytes opcodes, struct arena *arena);
