// Finds what repeats: the frames of a recursion, and threads with the same stack.
#pragma once

#include "base/vec.h"
#include "output/outline.h"

// Threads that would read the same, in the report's order.
struct thread_set {
	VEC(const struct report_thread *) threads;
};

struct thread_sets {
	VEC(struct thread_set *) all; // in the order of their first threads
};

struct thread_sets fold_threads(const struct report *report);
void thread_sets_deinit(struct thread_sets *sets);

// `length` frames that are followed by `repeats` copies of themselves.
struct cycle {
	size_t length, repeats;
};

// The cycle that starts at a frame. Where there is none worth folding, it is that one frame.
struct cycle fold_cycle(const struct report_thread *thread, size_t start);
