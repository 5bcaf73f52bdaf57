// One line on a terminal that says what long work is under way.
#pragma once

#include <stdio.h>

#include "base/util.h"

struct progress {
	bool enabled, visible;
	int64_t next_draw;
	size_t files_done, file_count; // shown if there are several
};

// Shows nothing unless standard error is a terminal.
void progress_init(struct progress *progress);

// Draws only now and then, and not at all for short work. `total` is 0 if unknown.
void progress_show(struct progress *progress, const char *activity, uint64_t done, uint64_t total);

// Call before anything else is printed.
void progress_clear(struct progress *progress);

// Clears the line only if what is written to `stream` would land on it.
void progress_clear_for(struct progress *progress, FILE *stream);

// Whether it is a terminal that understands escape sequences.
bool is_capable_terminal(int fd);
