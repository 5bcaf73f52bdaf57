// Arguments and locals, for --variables.
#pragma once

#include "report/report.h"
#include "unwind/unwind.h"

// Those of one level of a frame's location, in `arena`; NULL if debuginfo describes none. `frame`
// and `regs` point into the thread's stack; `regs` is NULL for a tail call.
const struct report_variables *variables_read(struct process *process,
					      const struct core_thread *thread,
					      const struct stack *stack, const struct frame *frame,
					      const struct regs *regs, size_t level,
					      struct arena *arena);
