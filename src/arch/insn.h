// What one machine instruction does, in terms that fit every architecture.
#pragma once

#include "arch/regs.h"

enum insn_flow {
	FLOW_NEXT,
	FLOW_BRANCH, // to the target or the next instruction
	FLOW_JUMP,
	FLOW_CALL,
	FLOW_RETURN,
	FLOW_TRAP, // execution does not go on
};

// dst and the sources are slots. An absent source, REG_NONE, counts as 0.
enum effect_kind {
	EFFECT_ADD,   // dst = a + (b << shift) + imm
	EFFECT_SUB,   // dst = a - (b << shift)
	EFFECT_AND,   // dst = a & imm
	EFFECT_LOAD,  // dst = the `size` bytes at a + (b << shift) + imm
	EFFECT_STORE, // the `size` bytes at a + imm = b, or an unknown value if b is absent
};

struct effect {
	uint8_t kind;
	int8_t dst, a, b;
	uint8_t shift;
	uint8_t size;
	bool is_signed; // a load extends the sign
	int64_t imm;
};

enum access_kind {
	ACCESS_NONE,
	ACCESS_READ,
	ACCESS_WRITE, // also where it reads first
};

// A memory operand: base + (index << shift) + offset, from the registers before the instruction.
struct access {
	uint8_t kind;
	int8_t base, index;
	uint8_t shift;
	bool is_exact; // false if the address has a part that is not told here, such as a segment
	int64_t offset;
};

#define INSN_MAX_EFFECTS 18
#define INSN_MAX_ACCESSES 2

struct insn {
	uint8_t length;
	uint8_t flow;
	bool is_padding; // fills the room between functions
	bool is_division;
	bool is_system_call;

	// Where a branch, jump, call or return leads. If `is_indirect`, it is the value that the
	// effects give to REG_PC.
	bool is_indirect;
	uint64_t target;

	// Applied in order. Those of a call leave out the storing of the return address.
	uint8_t effect_count;
	struct effect effects[INSN_MAX_EFFECTS];
	uint64_t clobbered; // slots that then hold a value which the effects do not describe

	uint8_t access_count;
	struct access accesses[INSN_MAX_ACCESSES];
};
