// Small questions about a process's machine code. Addresses of code carry the mode bit.
#pragma once

#include "process/process.h"

// False if the bytes are gone or are no instruction.
bool code_decode(struct process *process, uint64_t addr, struct insn *ret);

struct call {
	uint64_t addr;
	uint64_t target; // 0 if it depends on a register
	bool is_direct;	 // otherwise the target is what a pointer holds now
};

// The call instruction that ends at `return_address`.
bool code_call_before(struct process *process, uint64_t return_address, struct call *ret);

// Where the code at `addr` jumps, if it is a PLT entry or as simple as one. Otherwise 0.
uint64_t code_stub_target(struct process *process, uint64_t addr);

// Where a call to `addr` arrives, through any PLT entries and veneers.
uint64_t code_follow_stubs(struct process *process, uint64_t addr);
