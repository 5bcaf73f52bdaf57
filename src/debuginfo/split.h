// Split DWARF, whose DIEs are in .dwo files or in one .dwp.
#pragma once

#include "debuginfo/private.h"

// The unit with the DIEs of a skeleton. Any other unit, and a skeleton whose file is missing, is
// its own answer.
struct unit *split_unit_of(struct debuginfo *info, struct unit *unit);
