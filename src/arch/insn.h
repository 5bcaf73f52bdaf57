// What one machine instruction does, in terms that fit every architecture.
#pragma once

#include "arch/regs.h"
#include "base/cursor.h"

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
	EFFECT_ADD,	// dst = a + (b << shift) + imm, of b's low `size` bytes unless that is 0
	EFFECT_SUB,	// dst = a - (b << shift)
	EFFECT_AND,	// dst = a & imm
	EFFECT_LOAD,	// dst = the `size` bytes at a + (b << shift) + imm
	EFFECT_STORE,	// the `size` bytes at a + imm = b, or an unknown value if b is absent
	EFFECT_COMPARE, // something is compared with imm, as before a jump through a table
};

struct effect {
	uint8_t kind;
	int8_t dst, a, b;
	uint8_t shift;
	uint8_t size;
	bool is_signed; // of the `size` bytes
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
	int8_t divisor;	      // its slot, or REG_NONE if it is in memory
	uint8_t divisor_size; // 0 if it is not told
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

static inline void insn_add_effect(struct insn *insn, struct effect effect)
{
	if (insn->effect_count < INSN_MAX_EFFECTS)
		insn->effects[insn->effect_count++] = effect;
}

// dst = a + imm
static inline void insn_add(struct insn *insn, int dst, int a, int64_t imm)
{
	insn_add_effect(
		insn, (struct effect){ EFFECT_ADD, (int8_t)dst, (int8_t)a, REG_NONE, .imm = imm });
}

static inline void insn_load(struct insn *insn, int dst, int base, int64_t offset, uint8_t size)
{
	insn_add_effect(insn, (struct effect){ EFFECT_LOAD, (int8_t)dst, (int8_t)base, REG_NONE,
					       .size = size, .imm = offset });
}

static inline void insn_store(struct insn *insn, int value, int base, int64_t offset, uint8_t size)
{
	insn_add_effect(insn, (struct effect){ EFFECT_STORE, REG_NONE, (int8_t)base, (int8_t)value,
					       .size = size, .imm = offset });
}

static inline void insn_compare(struct insn *insn, int64_t imm)
{
	insn_add_effect(
		insn, (struct effect){ EFFECT_COMPARE, REG_NONE, REG_NONE, REG_NONE, .imm = imm });
}

static inline void insn_clobber(struct insn *insn, int slot)
{
	if (slot != REG_NONE)
		insn->clobbered |= BIT(slot);
}

static inline void insn_add_access(struct insn *insn, struct access access)
{
	if (insn->access_count < INSN_MAX_ACCESSES)
		insn->accesses[insn->access_count++] = access;
}

// Leads to the address in `slot`.
static inline void insn_go_through(struct insn *insn, enum insn_flow flow, int slot)
{
	insn->flow = (uint8_t)flow;
	insn->is_indirect = true;
	insn_add(insn, REG_PC, slot, 0);
}

// `count` bits of an instruction word, from bit `low` up.
static inline uint32_t insn_bits(uint32_t word, unsigned low, unsigned count)
{
	return (word >> low) & (uint32_t)(BIT(count) - 1);
}

static inline int64_t insn_signed_bits(uint32_t word, unsigned low, unsigned count)
{
	return sign_extend(word >> low, count);
}
