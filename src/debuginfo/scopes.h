// How the DIEs of a unit nest. dwarf_getscopes() walks the unit again for each call, and misses
// functions inside namespaces, which is where Rust and LTO put them.
#pragma once

#include "debuginfo/private.h"

// False for a DIE at the top of its unit.
bool scopes_parent(struct debuginfo *info, Dwarf_Die *die, Dwarf_Die *ret);

void scopes_close(struct scopes *scopes);
