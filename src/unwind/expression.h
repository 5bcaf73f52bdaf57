// The DWARF expression machine.
#pragma once

#include "process/process.h"

// What an expression may refer to. Each pointer may be NULL if that is not known.
struct expression_scope {
	struct process *process;
	const struct regs *regs;
	const uint64_t *cfa;
	const uint64_t *frame_base;
	uint64_t bias; // added to DW_OP_addr
};

// The value left on top of the stack. False if an operation is unknown or its input is missing.
bool expression_evaluate(const struct expression_scope *scope, const Dwarf_Op *ops, size_t count,
			 uint64_t *ret);
