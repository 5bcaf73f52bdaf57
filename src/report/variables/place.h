// Where a variable's bytes are, in one frame.
#pragma once

#include "report/variables/frame.h"

// Consecutive bytes of a variable.
struct piece {
	uint64_t size;
	enum availability availability;
	enum {
		PIECE_MEMORY,
		PIECE_NUMBER,
		PIECE_BYTES
	} kind;
	uint64_t number; // the address, or the value
	struct bytes bytes;
};

#define MAX_VARIABLE_PIECES 32 // a compiler splits only small structures

struct place {
	struct process *process;
	size_t count;
	struct piece pieces[MAX_VARIABLE_PIECES];
};

// Of a variable of `size` bytes.
void place_of_variable(const struct variable_frame *frame, Dwarf_Die *variable, uint64_t size,
		       struct place *ret);
void place_in_memory(struct process *process, uint64_t addr, struct place *ret);

bool place_is_optimised_out(const struct place *place);

// Bytes come in the order of the crashed machine.
enum availability place_read(const struct place *place, uint64_t offset, void *buffer, size_t size);
