#pragma once

#include "arch/arch.h"

enum {
	S390_FP = 11,
	S390_LINK = 14,
	S390_SP = 15,
};

// In each half of the floating-point registers, DWARF counts the even ones first.
#define S390_FLOAT_SLOT(number) ((int)(16 + ((number)&8) + ((number)&1) * 4 + ((number)&6) / 2))

extern const struct arch arch_s390x;

bool s390x_decode(struct bytes code, uint64_t addr, struct insn *ret);
