// Frames that left nothing on the stack, recovered from DW_TAG_call_site.
#pragma once

#include "unwind/unwind.h"

// Inserts the tail calls that debuginfo proves, and none where more than one path fits.
void tail_calls_insert(struct process *process, struct stack *stacks, size_t count);

// Remembers what it learns of a process's functions.
struct tail_prover *tail_prover_open(struct process *process);
void tail_prover_close(struct tail_prover *prover);

// Whether it is certain that no further tail call lies between a frame and the next. For a tail
// call's frame this holds once it does for the frame that its chain leads to.
bool tail_calls_are_excluded(struct tail_prover *prover, const struct frame *frame);
