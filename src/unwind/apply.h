// Applies a rule to a frame's registers.
#pragma once

#include "process/process.h"

bool rule_cfa(struct process *process, const struct rule *rule, const struct regs *regs,
	      uint64_t *ret);

enum applied {
	APPLIED,
	APPLY_OUTERMOST,      // the rule says that there is no caller
	APPLY_MEMORY_MISSING, // the return address lies in memory that the core lacks
	APPLY_FAILED,
};

// The caller's registers, with the return address as its pc. `ret` is unspecified on failure.
enum applied rule_apply(struct process *process, const struct rule *rule, const struct regs *regs,
			struct regs *ret);
