// The registers that unwinding tracks.
#pragma once

#include "base/util.h"

// A register is named by its slot. Slots 0 to 31 are the DWARF numbers; see arch_slot().
enum {
	REG_EXTRA = 32, // a link register with a higher DWARF number
	REG_SPARE = 33, // one that no table names: it holds a jump's target, or a passing value
	REG_SLOTS = 34,
	REG_PC = REG_SLOTS,
	REG_MODE, // only in a layout: the register that tells the instruction set
	REG_NONE = -1,
};

struct regs {
	uint64_t pc;
	uint8_t mode;	// the bit that an address of this code would carry; see arch.mode_bit
	uint64_t known; // a bit per slot
	uint64_t value[REG_SLOTS];
};

static inline bool regs_get(const struct regs *regs, int slot, uint64_t *ret)
{
	if (slot < 0 || slot >= REG_SLOTS || !(regs->known & BIT(slot)))
		return false;
	*ret = regs->value[slot];
	return true;
}

static inline void regs_set(struct regs *regs, int slot, uint64_t value)
{
	regs->value[slot] = value;
	regs->known |= BIT(slot);
}
