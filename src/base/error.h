// Failures. What is merely absent is NULL or false; what degrades a report is a warning; what
// prevents one is an error, which only src/cli prints.
#pragma once

#include "base/arena.h"
#include "base/vec.h"

// One line that names the cause. Whoever prints it adds the name of the input.
struct error {
	char message[512];
};

// Returns false, so that a function can end with `return error_set(...)`.
PRINTF_LIKE(2, 3) bool error_set(struct error *error, const char *format, ...);

// A zeroed struct is an empty list.
struct warnings {
	VEC(const char *) lines;
	struct arena arena;
};

void warnings_deinit(struct warnings *warnings);

// A repeated line is kept once.
PRINTF_LIKE(2, 3) void warnings_add(struct warnings *warnings, const char *format, ...);
