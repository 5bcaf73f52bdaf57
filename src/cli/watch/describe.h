// Puts what the journal knows of a crash into a report.
#pragma once

#include "cli/watch/entry.h"
#include "report/report.h"

// Sets `system`, as for a single crash. The report then depends on the entry's text.
void describe_system(struct report *report, const struct entry *entry);

// A report with no threads, whose warning is `reason`. The caller closes it.
struct report *describe_without_core(const struct entry *entry, const char *reason);
