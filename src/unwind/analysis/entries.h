// Where the function around a point may start.
#pragma once

#include "unwind/analysis/search.h"

// From the symbols; for a .cold part, the entry of the function that it was split from. Else 0.
uint64_t entry_from_symbol(struct searcher *searcher, struct point point);

// Offers the places before the point that look like a prologue, the nearest first, until `accept`
// returns true.
void entries_from_prologues(struct searcher *searcher, struct point point,
			    bool (*accept)(void *context, uint64_t entry), void *context);
