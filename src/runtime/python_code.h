// Function, file and line, from CPython's code objects.
#pragma once

#include "base/map.h"
#include "runtime/python_layout.h"

// Remembers what it has read. Zero the private fields to start.
struct python_codes {
	struct process *process;
	const struct python_layout *layout;

	struct map sources; // by code object and instruction
	struct map strings; // by address
	uint64_t code_type;
	uint64_t line_bytes; // of line tables, read so far
};

void python_codes_deinit(struct python_codes *codes);

// Where the interpreter frame at `frame` is, in the process's arena. NULL if it has no code object.
const struct source_level *python_source_of(struct python_codes *codes, uint64_t frame);

// The line of the code unit at `index`, or 0 if it has none.
unsigned python_line_at(struct bytes table, unsigned minor, unsigned first_line, int64_t index);
