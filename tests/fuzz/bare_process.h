// A process without files: one piece of code and one stack.
#pragma once

#include "core/reader.h"
#include "process/process.h"

#define BARE_CODE_ADDR 0x100 // so low that a search backwards for a prologue soon ends
#define BARE_STACK_ADDR 0x70000

struct bare_process {
	struct process *process;
	struct regs regs; // all known; they point into the stack, and the link register at the code

	struct core core;
	struct core_bytes bytes;
	struct warnings warnings;
};

// The words of the stack point by turns into the code and further up the stack.
void bare_process_init(struct bare_process *bare, const struct arch *arch, struct bytes code);
void bare_process_deinit(struct bare_process *bare);
