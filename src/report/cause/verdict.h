// What the parts of the diagnosis tell each other.
#pragma once

#include "base/util.h"

enum cause {
	CAUSE_UNKNOWN,
	CAUSE_NULL_DEREFERENCE,
	CAUSE_STACK_OVERFLOW,
	CAUSE_BAD_JUMP,
	CAUSE_PROTECTION_FAULT,
	CAUSE_BAD_ADDRESS,
	CAUSE_BUS_ERROR,
	CAUSE_DIVIDE_BY_ZERO,
	CAUSE_ILLEGAL_INSTRUCTION,
	CAUSE_BREAKPOINT,
	// From here on, the process usually stops inside the C library.
	CAUSE_ASSERTION,
	CAUSE_HEAP_CORRUPTION,
	CAUSE_STACK_SMASHING,
	CAUSE_BUFFER_OVERFLOW,
	CAUSE_UNCAUGHT_EXCEPTION,
	CAUSE_PANIC,
	CAUSE_SANITIZER,
	CAUSE_ABORT,
	CAUSE_BAD_SYSCALL,
	CAUSE_DEADLOCK,
	CAUSE_KILLED,
	CAUSE_SNAPSHOT,
};

// The strings live as long as the process.
struct verdict {
	enum cause cause;
	const char *what;    // how the summary starts
	const char *message; // the last words, or NULL
	const char *detail;  // tells bugs at one place apart, and is the same in every run; or NULL
	size_t first_frame;  // of the stack; those before it are the machinery of dying
	bool hides_machinery; // more of it may follow, in frames without names
};
