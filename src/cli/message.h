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
