// Why the process died.
#pragma once

#include "report/report.h"
#include "unwind/unwind.h"

// Fills `crash` and each thread's `wait`, and marks the frame to blame. The report has all its
// frames still. `stacks` has one entry for each thread, in the order of the core and the report.
void report_diagnose(struct report *report, struct process *process, const struct stack *stacks);

// Fills `crash.source`, if the blamed frame's file is at hand and no newer than its binary.
void report_add_source(struct report *report, struct process *process);
