#pragma once

#include "arch/arch.h"

enum {
	RISCV_RA = 1,
	RISCV_SP = 2,
	RISCV_FP = 8,
	RISCV_A0 = 10,
	RISCV_A7 = 17,
};

extern const struct arch arch_riscv64;

bool riscv64_decode(struct bytes code, uint64_t addr, struct insn *ret);
