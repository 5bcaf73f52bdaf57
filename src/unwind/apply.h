// Applies a rule to a frame's registers.
#pragma once

#include "process/process.h"

bool rule_cfa(struct process *process, const struct rule *rule, const struct regs *regs,
	      uint64_t *ret);
