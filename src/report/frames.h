// Turns unwound stacks into a report's threads.
#pragma once

#include "report/report.h"
#include "unwind/unwind.h"

// The report's modules must be in place, in the order of the process's. `stacks` has one entry for
// each thread of the core; variables are read for those that kept their registers.
void report_add_threads(struct report *report, struct process *process, const struct stack *stacks);
