// One name for each bug. docs/signatures.md states the algorithm.
#pragma once

#include "report/cause/verdict.h"
#include "report/report.h"
#include "unwind/unwind.h"

// Raise it with any change that gives some core another signature.
#define SIGNATURE_VERSION 1

// Sets the signature, to a copy of the text, with its fingerprints and version.
void signature_set(struct report *report, const char *signature);

// Signs a report whose cause is set, and fills `crash.recursion`. `threads` are the indexes of
// those that the bug is in: one, or a deadlock's. Returns the frame to blame, or NULL.
struct report_frame *signature_make(struct report *report, struct process *process,
				    const struct stack *stacks, const struct verdict *verdict,
				    const size_t *threads, size_t thread_count);
