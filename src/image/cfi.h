// Runs the instructions of one FDE, through libdw, and makes a rule of the result.
#pragma once

#include "arch/arch.h"
#include "base/arena.h"
#include "image/fde.h"
#include "image/rule.h"

// NULL if the instructions are invalid, or say too little to find the caller.
const struct rule *cfi_compile(const struct arch *arch, const struct fde *fde, uint64_t vaddr,
			       struct arena *arena);
