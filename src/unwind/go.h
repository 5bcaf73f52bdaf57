// The steps through Go's runtime that no rule can express.
#pragma once

#include "process/process.h"

struct go_step {
	struct regs regs;    // pc is exact: where the goroutine would resume
	bool switches_stack; // so sp may move either way
};

// The caller of a frame at `addr` that a signal handler injected (sigpanic, asyncPreempt), or that
// left a goroutine's stack (systemstack, morestack, asmcgocall). False for any other frame.
bool go_step(struct process *process, const struct core_thread *thread, const struct regs *callee,
	     uint64_t addr, struct go_step *ret);
