#pragma once

#include "arch/arch.h"

enum {
	PPC_SP = 1,
	PPC_TOC = 2,
	PPC_FP = 31,
	PPC_LR = REG_EXTRA,
	PPC_CTR = REG_SPARE,
};

extern const struct arch arch_ppc64le;

bool ppc64le_decode(struct bytes code, uint64_t addr, struct insn *ret);
