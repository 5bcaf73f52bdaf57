// Where Go's own calling convention differs between machines.
#pragma once

#include "arch/arch.h"

// Before a signal handler injects a call, it moves sp down by this much and stores the link
// register there. 0 where there is no link register.
uint64_t go_injected_frame_size(const struct arch *arch);

// Whether the function moves sp in a way that Go's assembler leaves out of the table.
bool go_misstates_frame(const struct arch *arch, const char *function);
