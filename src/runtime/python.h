// The frames of CPython's interpreter, read without debuginfo.
#pragma once

#include "unwind/unwind.h"

struct python_frame {
	// The frame of the native stack that runs it. If that one was lost: the next that was
	// found, or else the number of frames.
	size_t native_index;
	struct source_level source;
};

// NULL if no stack runs an interpreter, or, with a warning, one of an unknown version. What it
// returns lives in the process's arena.
struct python *python_find(struct process *process, const struct stack *stacks, size_t count);

// Innermost first, so `native_index` never falls. Ask once for each thread.
const struct python_frame *python_frames(struct python *python, const struct stack *stack,
					 size_t *ret_count);
