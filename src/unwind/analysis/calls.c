#include "unwind/analysis/calls.h"

#define LONGEST_PADDING 16 // instructions
#define LONGEST_SAVE_ROUTINE 20

// i386 code learns its own address by a call to `pop`, or to a function that loads it and returns.
static bool run_pc_thunk(struct search *search, struct node *node, uint64_t target, uint64_t next)
{
	const struct arch *arch = search->arch;
	struct insn first, second, thunk = { 0 };
	const struct effect *load = &first.effects[0];

	if (arch->link != REG_NONE || !search_decode(search, target, &first) ||
	    first.flow != FLOW_NEXT || !first.effect_count || load->kind != EFFECT_LOAD ||
	    load->a != arch->sp || load->imm)
		return false;
	if (target != next &&
	    (!search_decode(search, target + first.length, &second) || second.flow != FLOW_RETURN))
		return false;
	insn_add(&thunk, load->dst, REG_NONE, (int64_t)next);
	machine_execute(&search->path->terms, &node->machine, &thunk);
	search_enqueue(search, node, target == next ? next + first.length : next, 0);
	return true;
}

// Code that is compiled for size may call a routine that does nothing but store its registers.
static bool run_save_routine(struct search *search, struct node *node, uint64_t addr, uint64_t next)
{
	struct insn stores[LONGEST_SAVE_ROUTINE];
	size_t count = 0;

	if (search->arch->link == REG_NONE)
		return false;
	for (; search_decode(search, addr, &stores[count]) && count + 1 < ARRAY_SIZE(stores) &&
	       stores[count].effect_count == 1 && stores[count].effects[0].kind == EFFECT_STORE;
	     count++)
		addr += stores[count].length;
	if (count == 0 || !search_decode(search, addr, &stores[count]) ||
	    stores[count].flow != FLOW_RETURN)
		return false;
	insn_clobber(&stores[count - 1], search->arch->link);
	for (size_t i = 0; i < count; i++)
		machine_execute(&search->path->terms, &node->machine, &stores[i]);
	search_enqueue(search, node, next, 0);
	return true;
}

// Whether the code at `addr`, after the call at `call_addr`, belongs to another function.
static bool leaves_function(struct search *search, uint64_t call_addr, uint64_t addr)
{
	struct symbol symbol;

	if (searcher_symbol_at(search->searcher, call_addr, &symbol))
		return addr >= symbol.range.end;
	return searcher_symbol_at(search->searcher, addr, &symbol);
}

void continue_after_call(struct search *search, struct node *node, struct call call, uint64_t next)
{
	const struct callee *callee = map_get_number(&search->searcher->callees, call.target);
	struct value *sp = &node->machine.regs[search->arch->sp];
	struct insn insn = { .flow = FLOW_TRAP };
	uint64_t addr = next;
	struct symbol symbol;

	if (callee && !callee->returns)
		return;
	for (size_t i = 0;
	     i < LONGEST_PADDING && search_decode(search, addr, &insn) && insn.is_padding; i++) {
		if (insn.flow == FLOW_TRAP)
			return;
		addr += insn.length;
	}
	if (leaves_function(search, call.addr, addr))
		return;

	// A stack probe preserves the size that it was given, which is then taken from sp.
	const struct effect *first = &insn.effects[0];
	bool is_probe = insn.effect_count && first->kind == EFFECT_SUB &&
			first->dst == search->arch->sp && first->b != REG_NONE;
	bool may_end_function =
		addr != next &&
		arch_plain(search->arch, addr) % search->arch->function_alignment == 0 &&
		!searcher_symbol_at(search->searcher, addr, &symbol);

	machine_return_from_call(search->arch, &node->machine, is_probe ? BIT(first->b) : 0);
	*sp = value_plus(*sp, callee ? callee->pops : 0);
	vec_push(&search->calls, (struct crossed_call){ call.target, node->last_call });
	node->last_call = (uint32_t)search->calls.count;
	search_enqueue(search, node, next, may_end_function ? COST_DOUBT : COST_CALL);
}

void follow_call(struct search *search, struct node *node, const struct insn *insn)
{
	uint64_t next = node->addr + insn->length;
	struct call call = { .addr = node->addr,
			     .target = machine_target(&search->path->terms, &node->machine, insn) };

	// Landing pads are reached by no branch, but have the frame of the calls around them.
	if (node->addr >= search->entry && node->addr > search->nearest_call &&
	    (node->addr < search->point.pc || !search->nearest_call) && search->entry &&
	    search->point.pc) {
		search->nearest_call = node->addr;
		search->path->machine = node->machine;
		search->path->has_nearby = true;
	}
	if (!call.target || !(run_pc_thunk(search, node, call.target, next) ||
			      run_save_routine(search, node, call.target, next)))
		continue_after_call(search, node, call, next);
}
