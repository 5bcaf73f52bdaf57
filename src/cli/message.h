// What corewalk says on standard error, and how it ends.
#pragma once

#include "base/util.h"

enum status {
	STATUS_OK = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
	STATUS_GATE = 3, // --fail-on
};

// One line that starts with "corewalk: ". No argument can steer the terminal.
PRINTF_LIKE(1, 2) void message(const char *format, ...);

// The same, followed by where to find help. Returns STATUS_USAGE.
PRINTF_LIKE(1, 2) int usage_error(const char *format, ...);

// From here on, a closed pipe or a limit on file size is a failed write, so workers can be ended.
void hold_write_signals(void);

// If a write met a closed pipe, dies of SIGPIPE in silence, as a pipeline expects.
void end_if_pipe_closed(void);

// Flushes standard output. False, after a message, if anything written to it was lost.
bool flush_output(void);
