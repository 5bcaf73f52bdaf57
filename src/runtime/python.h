// The frames of CPython's interpreter, read without debuginfo.
#pragma once

#include "unwind/unwind.h"

struct python_frame {
	size_t native_index; // the frame of the native stack that runs it
	struct source_level source;
};

// NULL if no stack runs an interpreter, or, with a warning, one of an unknown version. What it
// returns lives in the process's arena.
struct python *python_find(struct process *process, const struct stack *stacks, size_t count);

// Innermost first, so `native_index` never falls.
const struct python_frame *python_frames(struct python *python, const struct core_thread *thread,
					 const struct stack *stack, size_t *ret_count);
