// Where a CPython build keeps what a traceback needs.
#pragma once

#include "process/process.h"

// Offsets in bytes, each into the structure that its name starts with.
struct python_layout {
	unsigned minor;	  // of Python 3
	uint64_t runtime; // the address of _PyRuntime

	uint64_t runtime_interpreters;
	uint64_t interpreter_next, interpreter_threads;
	uint64_t thread_next, thread_interpreter;
	uint64_t thread_frame;	     // 3.10, and from 3.13
	uint64_t thread_cframe;	     // up to 3.12
	uint64_t thread_root_cframe; // 3.10
	uint64_t cframe_previous;
	uint64_t cframe_frame; // 3.11 and 3.12
	uint64_t frame_previous, frame_code, frame_instruction;
	uint64_t frame_owner; // from 3.12
	uint64_t code_file, code_name, code_first_line, code_lines;
	uint64_t code_bytecode; // from 3.11
	uint64_t object_type, type_name;
	uint64_t bytes_size, bytes_data;
	uint64_t string_length, string_state, string_ascii_data, string_data;
	unsigned string_kind_bit; // where the bit-fields `kind`, `compact` and `ascii` start

	// Free-threaded builds from 3.14 give each thread its own copy of the bytecode.
	bool has_bytecode_copies;
	uint64_t frame_copy_index, code_copies;
};

// False if the module holds no interpreter, or, with a warning, one whose layout is not known.
bool python_layout_find(struct process *process, struct module *module, struct python_layout *ret);
