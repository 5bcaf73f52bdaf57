// The one search through machine code: it follows branches, cheapest path first, to a goal.
// Crossing a call is what costs, since the call may never return.
#pragma once

#include "base/map.h"
#include "unwind/analysis/machine.h"

// Where a frame is in its code.
struct point {
	uint64_t pc;
	bool is_exact; // otherwise it is in the call that ends at pc
	uint8_t mode;  // as in struct regs
};

// The pc with its mode bit. Entries and the targets of calls are addresses of this kind.
static inline uint64_t point_code(struct point point)
{
	return point.pc | point.mode;
}

// For a point whose pc may still carry the mode bit.
static inline struct point point_split(const struct arch *arch, struct point point)
{
	return (struct point){ arch_plain(arch, point.pc), point.is_exact,
			       (uint8_t)point_code(point) & arch->mode_bit };
}

// What searches in one process share.
struct searcher {
	struct process *process;
	bool uses_symbols;
	uint64_t instructions_left;
	unsigned depth;
	struct map callees; // entry to struct callee
	struct arena arena;
};

void searcher_init(struct searcher *searcher, struct process *process, bool uses_symbols);
void searcher_deinit(struct searcher *searcher);

// The function that holds `addr`, if symbols are in use.
bool searcher_symbol_at(struct searcher *searcher, uint64_t addr, struct symbol *ret);

enum reach {
	REACH_UNDECIDED, // some path could not be followed
	REACH_NEVER,
	REACH_FOUND,
};

struct path {
	enum reach reach;
	bool is_doubtful; // it assumes something unlikely, such as a return into padding
	// At the goal, if it was found. If a point was not, `has_nearby` tells whether this is the
	// state at the nearest call before it.
	struct machine machine;
	bool has_nearby;
	bool uses_other_fp; // as its frame pointer
	struct terms terms;
};

void path_deinit(struct path *path);

// From a function's entry to a point, through any tail calls.
void search_to_point(struct searcher *searcher, uint64_t entry, struct point point,
		     struct path *ret);

// From a point through the function's return.
void search_to_return(struct searcher *searcher, struct point point, struct path *ret);
