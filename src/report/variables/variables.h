// Arguments and locals, for --variables.
#pragma once

#include "report/report.h"
#include "unwind/unwind.h"

// Reads nothing yet. What it later returns lives in `arena`.
struct variable_reader *variables_open(struct process *process, struct arena *arena);
void variables_close(struct variable_reader *reader);

// Those of one level of a frame's location; NULL if debuginfo describes none. `frame`, which is no
// tail call, and `regs` point into the thread's stack.
const struct report_variables *variables_read(struct variable_reader *reader,
					      const struct core_thread *thread,
					      const struct stack *stack, const struct frame *frame,
					      const struct regs *regs, size_t level);
