#pragma once

#include "arch/arch.h"

enum {
	AARCH64_FP = 29,
	AARCH64_LR = 30,
	AARCH64_SP = 31,
};

extern const struct arch arch_aarch64;

bool aarch64_decode(struct bytes code, uint64_t addr, struct insn *ret);
