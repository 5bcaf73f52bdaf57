// How to get from a frame to its caller, at one pc.
#pragma once

#include <elfutils/libdw.h>

#include "arch/regs.h"
#include "base/arena.h"

enum recovery_kind {
	RECOVER_UNDEFINED,
	RECOVER_AT_CFA,		  // stored at CFA + offset
	RECOVER_CFA_PLUS,	  // is CFA + offset
	RECOVER_REGISTER_PLUS,	  // is `base` + offset
	RECOVER_AT_REGISTER,	  // stored at `base` + offset
	RECOVER_AT_EXPRESSION,	  // stored where the expression says
	RECOVER_EXPRESSION_VALUE, // is the expression's value
};

struct recovery {
	uint8_t kind;
	int8_t slot; // the register that is recovered
	int8_t base;
	uint16_t op_count;
	union {
		int64_t offset;
		const Dwarf_Op *ops; // as libdw gives them, less a final DW_OP_stack_value
	};
};

// The caller's sp is the CFA, unless `registers` lists it. A callee-saved register that is not
// listed is unchanged, and any other is lost.
struct rule {
	struct recovery cfa;
	struct recovery return_address; // RECOVER_UNDEFINED in the outermost frame
	bool is_signal_frame;		// so the caller's pc is exact
	bool is_for_calls;		// it does not hold in a prologue or an epilogue
	uint8_t count;
	struct recovery registers[];
};

// `head` followed by as many `registers` as it counts.
const struct rule *rule_copy(const struct rule *head, const struct recovery *registers,
			     struct arena *arena);
