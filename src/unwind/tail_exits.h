// The jumps by which a function hands over to another. DWARF says which they are. The code says
// where they lead, since a name may be interposed or stand for an indirect function.
#pragma once

#include "process/process.h"

struct tail_exit {
	uint64_t pc;	 // after the jump
	uint64_t target; // 0 if unknown
};

struct tail_exits {
	bool is_complete; // DWARF describes the function, and it has no other exits
	VEC(struct range) ranges;
	VEC(struct tail_exit) jumps;
};

// Of the function that holds `addr`. Takes the size of the code that it decodes from `budget`.
void tail_exits_read(struct process *process, uint64_t addr, uint64_t *budget,
		     struct tail_exits *ret);
void tail_exits_deinit(struct tail_exits *exits);

bool tail_exits_hold(const struct tail_exits *exits, uint64_t addr);

// The function that a call or a jump to `target` enters, looking through the PLT.
uint64_t tail_exits_destination(struct process *process, uint64_t target);
