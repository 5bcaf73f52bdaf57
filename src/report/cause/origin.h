// The signal that started it all, which a handler may have hidden behind another.
#pragma once

#include "report/cause/fault.h"

enum origin_kind {
	ORIGIN_FAULT,	 // an instruction raised the signal
	ORIGIN_RAISED,	 // the process sent it to itself
	ORIGIN_SENT,	 // another process or the kernel sent it
	ORIGIN_SNAPSHOT, // there was no signal: a debugger wrote the core
};

struct origin {
	enum origin_kind kind;
	struct signal_info signal; // its code may be CODE_UNKNOWN
	size_t frame;		   // of the crashed thread's stack, where the signal arrived
	const struct interruption *interruption; // NULL if that is the innermost frame
	struct fault fault;			 // for ORIGIN_FAULT
};

// `stack` is the crashed thread's.
void origin_find(struct process *process, const struct stack *stack, struct origin *ret);

// The registers with which the signal arrived.
static inline const struct regs *origin_regs(const struct process *process,
					     const struct origin *origin)
{
	return origin->interruption ? &origin->interruption->regs
				    : &process->core->threads.items[0].regs;
}
