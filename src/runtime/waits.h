// What threads are blocked on, from their system calls and the C library's lock words.
#pragma once

#include "unwind/unwind.h"

struct thread_wait {
	const char *kind; // a constant; NULL if the thread is not blocked
	uint64_t address;
	const struct core_thread *owner; // the thread that must act, or NULL
	bool has_timeout;
};

// One for each thread of the core; the caller frees them. Unless `is_thorough`, a lock that could
// be read only by decompressing the core again is left without its owner.
struct thread_wait *waits_read(struct process *process, const struct stack *stacks,
			       bool is_thorough);

// The lock that a thread waited for until a signal's handler took it away. `regs` are those of
// frame `first`, which was interrupted. Leaves `ret` as it is if there is none.
void wait_read_interrupted(struct process *process, const struct stack *stack, size_t first,
			   const struct regs *regs, struct thread_wait *ret);

// Threads that wait for each other for ever. Returns how many, and the index of the one with the
// lowest id; its owners lead round the cycle. Of several cycles, the one with the lowest id.
size_t waits_find_cycle(const struct core *core, const struct thread_wait *waits,
			size_t *ret_first);

// Whether the instruction before `pc` is a system call.
bool follows_system_call(struct process *process, uint64_t pc);

// In `arena`; NULL if the number is not known.
const char *system_call_name(struct arena *arena, uint32_t audit_arch, int number);
