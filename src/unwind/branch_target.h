// The function that a call or a jump leads to, where the code alone decides it.
#pragma once

#include "process/process.h"

// Looks through the GOT and the PLT. False if the target comes from a register.
bool branch_target(struct process *process, const struct insn *insn, uint64_t *ret);

// The same for the call that returns to `addr`. False for one through a pointer that can change.
bool branch_target_of_call(struct process *process, uint64_t addr, uint64_t *ret);
