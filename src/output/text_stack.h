// A thread as text.
#pragma once

#include "output/fold.h"
#include "output/pen.h"

// Names the threads and what they wait for, without ending the line.
void text_thread_title(struct pen *pen, const struct report *report, const struct thread_set *set);

// A line for each frame, recursion folded. With `is_brief` it stops soon after the blamed frame.
void text_stack(struct pen *pen, const struct report_thread *thread, bool is_brief);
