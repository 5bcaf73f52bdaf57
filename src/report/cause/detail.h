// The parts of a report that are read off the core rather than judged.
#pragma once

#include "report/cause/origin.h"
#include "report/report.h"

// The signal, and the address, instruction and registers at which it arrived.
void detail_add_signal(struct report *report, struct process *process, const struct origin *origin);

// Each module's package, from its .note.package.
void detail_add_packages(struct report *report, const struct process *process);
