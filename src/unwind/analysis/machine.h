// Runs instructions on values that are known only in terms of the registers at the start.
#pragma once

#include "process/process.h"

// A value is a term plus an offset. These terms always exist; the machine makes the others.
enum {
	TERM_UNKNOWN,
	TERM_ZERO,    // so the value is a constant
	TERM_INITIAL, // plus a slot: what that register held at the start
	TERM_FIRST_MADE = TERM_INITIAL + REG_SLOTS,
};

struct value {
	uint32_t term;
	int64_t offset;
};

struct term {
	enum {
		TERM_IS_GIVEN,	// one of those above
		TERM_IS_OPAQUE, // sp, once realigned or moved by an unknown amount
		TERM_IS_LOADED, // the word that lay at `address` at the start
		TERM_IS_ENTRY,	// some entry of the table at `address`, shifted left
	} kind;
	struct value address;
	uint8_t size, shift;
	bool is_signed;
};

// What the machines of one search share.
struct terms {
	struct process *process;
	VEC(struct term) made;
};

#define MACHINE_MAX_STORES 32

struct machine {
	struct value regs[REG_SLOTS + 1]; // the last is REG_PC, the target of an indirect transfer
	int64_t compared;		  // the latest constant of a comparison, or -1
	uint64_t sp_sources;		  // the slots from which sp has been set
	size_t store_count;
	struct store {
		struct value address, content;
	} stores[MACHINE_MAX_STORES]; // only the words that can matter for a return
};

static inline struct value value_initial(int slot)
{
	return (struct value){ (uint32_t)(TERM_INITIAL + slot), 0 };
}

static inline struct value value_constant(uint64_t number)
{
	return (struct value){ TERM_ZERO, (int64_t)number };
}

static inline struct value value_plus(struct value value, int64_t offset)
{
	return (struct value){ value.term, (int64_t)((uint64_t)value.offset + (uint64_t)offset) };
}

static inline bool value_equal(struct value a, struct value b)
{
	return a.term == b.term && a.offset == b.offset && a.term != TERM_UNKNOWN;
}

struct term term_of(const struct terms *terms, struct value value);

void machine_init(struct machine *machine);

// Sets the GOT pointer, where there is one, for the module that holds `addr`.
void machine_enter_module(struct process *process, struct machine *machine, uint64_t addr);

void machine_execute(struct terms *terms, struct machine *machine, const struct insn *insn);

// Forgets the registers that a call need not preserve, apart from the slots in `kept`.
void machine_return_from_call(const struct arch *arch, struct machine *machine, uint64_t kept);

// The address that a transfer just executed leads to, if it is fixed or kept at a fixed place, as
// in the GOT. Otherwise 0.
uint64_t machine_target(const struct terms *terms, const struct machine *machine,
			const struct insn *insn);

// Where a jump just executed leads for that case, if it is a switch's. Otherwise 0.
uint64_t machine_case(const struct terms *terms, const struct machine *machine,
		      const struct insn *insn, uint64_t index);
