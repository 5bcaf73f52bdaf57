// An instruction's description as one line, such as "call 0x1008" or "r2=r2-16; write r2-16".
#pragma once

#include "arch/insn.h"

// The caller frees it.
char *insn_text(const struct insn *insn);
