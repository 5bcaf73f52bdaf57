// Where a variable's bytes are, in one frame.
#pragma once

#include "base/map.h"
#include "debuginfo/debuginfo.h"
#include "unwind/unwind.h"

enum availability {
	VALUE_KNOWN,
	VALUE_OPTIMISED_OUT,
	VALUE_NOT_SAVED,   // in a register whose value in this frame is lost
	VALUE_NOT_DUMPED,  // in memory that the core lacks
	VALUE_UNSUPPORTED, // described in a way that is not read here
};

// What is learnt of a process's calls, for the values that arguments had on entry. Starts zeroed.
struct call_records {
	struct tail_prover *prover;
	struct map sites; // by return address
	struct arena arena;
};

void call_records_deinit(struct call_records *calls);

// A frame, with what its variables' locations refer to.
struct variable_frame {
	struct process *process;
	struct call_records *calls;
	const struct stack *stack;
	const struct frame *frame;
	const struct regs *found_regs; // in the stack
	struct regs regs;	       // those that can be trusted
	struct bytes float_regs;       // the thread's note, in its innermost frame only

	struct image *image;
	struct debuginfo *info;
	struct scope_chain scopes;
	uint64_t bias;	// of the addresses in `info`
	uint64_t vaddr; // in `info`
	Dwarf_Die function;
	bool has_cfa, has_frame_base;
	uint64_t cfa, frame_base;
};

// False if no debuginfo describes the frame's function. `regs` points into the stack: for a
// tail call, to those of the next frame that has any.
bool variable_frame_init(struct process *process, struct call_records *calls,
			 const struct stack *stack, const struct frame *frame,
			 const struct regs *regs, struct variable_frame *ret);
void variable_frame_deinit(struct variable_frame *frame);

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

#define LIMIT_VARIABLE_PIECES 32 // a compiler splits only small structures

struct place {
	struct process *process;
	size_t count;
	struct piece pieces[LIMIT_VARIABLE_PIECES];
};

// Of a variable of `size` bytes.
void place_of_variable(const struct variable_frame *frame, Dwarf_Die *variable, uint64_t size,
		       struct place *ret);
void place_in_memory(struct process *process, uint64_t addr, struct place *ret);

bool place_is_optimised_out(const struct place *place);

// Bytes come in the order of the crashed machine.
enum availability place_read(const struct place *place, uint64_t offset, void *buffer, size_t size);
