// A frame as the context in which variables' location expressions are evaluated.
#pragma once

#include "base/map.h"
#include "debuginfo/debuginfo.h"
#include "unwind/unwind.h"

enum availability {
	VALUE_KNOWN,
	VALUE_OPTIMISED_OUT,
	VALUE_NOT_YET_SET, // in a stack frame that the prologue is still building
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

// False if the register with that DWARF number cannot be trusted in this frame.
bool variable_frame_register(const struct variable_frame *frame, uint64_t column, uint64_t *ret);

// A location expression, or one piece of it.
struct description {
	Dwarf_Attribute *attribute; // that it is from
	const Dwarf_Op *ops;
	size_t count;
	int *callers_left; // that may still be asked for entry values
};

// Sets the expression that `attribute`, which may be NULL, has at the frame's address.
enum availability description_find(const struct variable_frame *frame, Dwarf_Attribute *attribute,
				   struct description *ret);

enum availability description_evaluate(const struct variable_frame *frame, struct description what,
				       uint64_t *ret);

// Whether an expression only names a register.
bool description_is_register(const Dwarf_Op *ops, size_t count, uint64_t *ret_column);
