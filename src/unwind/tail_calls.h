// Frames that left nothing on the stack, recovered from DW_TAG_call_site.
#pragma once

#include "unwind/unwind.h"

// Inserts the tail calls that debuginfo proves, and none where more than one path fits.
void tail_calls_insert(struct process *process, struct stack *stacks, size_t count);

// Whether it is certain that no tail call lies between a frame and the next, its caller.
bool tail_calls_are_excluded(struct process *process, const struct frame *frame);
