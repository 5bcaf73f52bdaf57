// Turns the state at the end of a path into rules like those of the unwind tables.
#pragma once

#include "unwind/analysis/search.h"

// For a path from a point through a return. NULL if the state does not tell.
const struct rule *derive_from_return(const struct path *path, struct arena *arena);

// For a path from the entry to a point: up to two rules, on different base registers, the better
// first. The second serves when the first one's register has been lost.
#define MAX_DERIVED_RULES 2
size_t derive_from_entry(const struct path *path, struct point point, struct arena *arena,
			 const struct rule *ret[MAX_DERIVED_RULES]);
