// A thread (m) has a stack of its own, described by a goroutine record (g) called g0, and runs one
// goroutine at a time (curg). Only the start of each record is the same in all versions of Go, so
// the rest is found by what it must point to.
#include "unwind/go.h"

#include "arch/go_abi.h"
#include "image/go.h"
#include "unwind/apply.h"

// Words of an m that are tried as its curg, which is about the 24th.
#define MAX_THREAD_RECORD_WORDS 48
// Words on each side of sp that are tried as a g, where no register holds one.
#define MAX_NEARBY_WORDS 64

enum goroutine_word {
	G_STACK_LOW,
	G_STACK_HIGH,
	G_THREAD = 6,
	G_SAVED_SP,
	G_SAVED_PC,
	G_SELF,
	G_SAVED_LINK = 11, // one further before Go 1.25, which leaves 0 here
};

// 0 if it cannot be read.
static uint64_t word_at(struct process *process, uint64_t base, int64_t index)
{
	uint64_t addr = base + (uint64_t)(index * process->arch->format.word_size);
	uint64_t value;

	return process_read_word(process, addr, &value) ? value : 0;
}

static bool stack_holds(struct process *process, uint64_t g, uint64_t sp)
{
	return sp > word_at(process, g, G_STACK_LOW) && sp <= word_at(process, g, G_STACK_HIGH);
}

// 0 unless `g` is a goroutine that is on a thread.
static uint64_t thread_of(struct process *process, uint64_t g)
{
	uint64_t m = word_at(process, g, G_THREAD);

	return m && word_at(process, word_at(process, m, 0), G_THREAD) == m ? m : 0;
}

// The thread's record for signals has never been scheduled, so it does not point to itself.
static uint64_t goroutine_of(struct process *process, uint64_t m)
{
	for (int i = 1; i < MAX_THREAD_RECORD_WORDS; i++) {
		uint64_t g = word_at(process, m, i);

		if (word_at(process, g, G_THREAD) == m && word_at(process, g, G_SELF) == g &&
		    g != word_at(process, m, 0))
			return g;
	}
	return 0;
}

// 0 unless `g` leads to a thread that uses the stack at `sp`.
static uint64_t thread_using(struct process *process, uint64_t g, uint64_t sp)
{
	uint64_t m = thread_of(process, g);

	if (m && (stack_holds(process, g, sp) || stack_holds(process, word_at(process, m, 0), sp) ||
		  stack_holds(process, goroutine_of(process, m), sp)))
		return m;
	return 0;
}

static uint64_t find_thread(struct process *process, const struct core_thread *thread, uint64_t sp)
{
	uint64_t m = 0, value;

	for (int slot = 0; !m && slot < REG_SLOTS; slot++) {
		if (regs_get(&thread->regs, slot, &value))
			m = thread_using(process, value, sp);
	}
	for (int i = -MAX_NEARBY_WORDS; !m && i < MAX_NEARBY_WORDS; i++)
		m = thread_using(process, word_at(process, sp, i), sp);
	return m;
}

// The runtime's record (g) of the goroutine that the thread is running. `sp` is that of one of its
// Go frames. False if there is none.
static bool go_current_goroutine(struct process *process, const struct core_thread *thread,
				 uint64_t sp, uint64_t *ret)
{
	uint64_t m = find_thread(process, thread, sp);
	uint64_t g = m ? goroutine_of(process, m) : 0;

	if (g)
		*ret = g;
	return g;
}

static bool resume_goroutine(struct process *process, const struct core_thread *thread,
			     const struct regs *callee, struct go_step *ret)
{
	const struct arch *arch = process->arch;
	uint64_t sp, g;

	if (!regs_get(callee, arch->sp, &sp) || !go_current_goroutine(process, thread, sp, &g) ||
	    stack_holds(process, g, sp))
		return false;

	struct go_step step = { .regs.pc = word_at(process, g, G_SAVED_PC),
				.switches_stack = true };
	uint64_t saved_sp = word_at(process, g, G_SAVED_SP);

	if (!stack_holds(process, g, saved_sp) || !process_is_code(process, step.regs.pc))
		return false;
	regs_set(&step.regs, arch->sp, saved_sp);
	if (arch->link != REG_NONE)
		regs_set(&step.regs, arch->link,
			 word_at(process, g, G_SAVED_LINK)
				 ?: word_at(process, g, G_SAVED_LINK + 1));
	*ret = step;
	return true;
}

static bool leave_injected_call(struct process *process, const struct rule *rule,
				const struct regs *callee, struct go_step *ret)
{
	const struct arch *arch = process->arch;
	const struct recovery *return_address = &rule->return_address;
	struct go_step step = { 0 };
	uint64_t cfa;

	if (!rule_cfa(process, rule, callee, &cfa))
		return false;
	if (return_address->kind == RECOVER_AT_CFA)
		step.regs.pc = word_at(process, cfa + (uint64_t)return_address->offset, 0);
	else
		regs_get(callee, return_address->base, &step.regs.pc);
	if (!step.regs.pc)
		return false;
	regs_set(&step.regs, arch->sp, cfa + go_injected_frame_size(arch));
	if (arch->link != REG_NONE)
		regs_set(&step.regs, arch->link, word_at(process, cfa, 0));
	*ret = step;
	return true;
}

bool go_step(struct process *process, const struct core_thread *thread, const struct regs *callee,
	     uint64_t addr, struct go_step *ret)
{
	struct placement place;

	if (!process_place(process, addr, &place))
		return false;

	uint64_t vaddr = addr - place.bias;
	enum go_role role = image_go_role(place.image, vaddr);
	const struct rule *rule = role == GO_INJECTED ? image_rule(place.image, vaddr) : NULL;

	if (role == GO_SWITCHES_STACK)
		return resume_goroutine(process, thread, callee, ret);
	return rule && leave_injected_call(process, rule, callee, ret);
}
