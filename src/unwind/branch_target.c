#include "unwind/branch_target.h"

#include "unwind/analysis/code.h"

#define STUB_LENGTH 6 // instructions, in aarch64's longest PLT entry

static bool operand(const struct regs *regs, int slot, uint64_t *ret)
{
	*ret = 0;
	return slot == REG_NONE || regs_get(regs, slot, ret);
}

// Runs an instruction that only adds and loads known values. `ret_slot` gets where it loaded from.
static bool run(struct process *process, const struct insn *insn, struct regs *regs,
		uint64_t *ret_slot)
{
	for (const struct effect *effect = insn->effects;
	     effect < insn->effects + insn->effect_count; effect++) {
		uint64_t a, b;

		if ((effect->kind != EFFECT_ADD && effect->kind != EFFECT_LOAD) ||
		    !operand(regs, effect->a, &a) || !operand(regs, effect->b, &b))
			return false;

		uint64_t value =
			arch_wrap(process->arch, a + (b << effect->shift) + (uint64_t)effect->imm);

		if (effect->kind == EFFECT_LOAD) {
			*ret_slot = value;
			if (!process_read_uint(process, value, effect->size, &value))
				return false;
		}
		if (effect->dst == REG_PC)
			regs->pc = value;
		else
			regs_set(regs, effect->dst, value);
	}
	return !insn->clobbered || insn->flow == FLOW_CALL;
}

// Where the PLT entry at `addr` leads, or `addr` if there is none.
static uint64_t through_stub(struct process *process, uint64_t addr)
{
	struct regs regs = { 0 };
	struct symbol symbol;
	struct insn insn;
	uint64_t slot;

	for (uint64_t at = addr, count = 0; count < STUB_LENGTH; at += insn.length, count++) {
		if (!code_decode(process, at, &insn) || !run(process, &insn, &regs, &slot))
			break;
		// With -fno-plt a function may be no more than such a jump.
		if (insn.flow == FLOW_JUMP && insn.is_indirect)
			return process_symbol_at(process, addr, &symbol) &&
					       !strstr(symbol.name, "@plt")
				       ? addr
				       : regs.pc;
		if (insn.flow != FLOW_NEXT)
			break;
	}
	return addr;
}

// `ret_slot` gets the address of the pointer that an indirect branch takes.
static bool first_target(struct process *process, const struct insn *insn, uint64_t *ret_slot,
			 uint64_t *ret)
{
	struct regs regs = { .pc = insn->target };

	if (insn->is_indirect && !run(process, insn, &regs, ret_slot))
		return false;
	*ret = regs.pc;
	return process_is_code(process, regs.pc);
}

bool branch_target(struct process *process, const struct insn *insn, uint64_t *ret)
{
	uint64_t slot, target;

	if (!first_target(process, insn, &slot, &target))
		return false;
	*ret = through_stub(process, target);
	return true;
}

bool branch_target_of_call(struct process *process, uint64_t addr, uint64_t *ret)
{
	uint64_t slot = 0, target;
	struct call call;
	struct insn insn;

	if (!code_call_before(process, addr, &call) || !call.target ||
	    !code_decode(process, call.addr, &insn) ||
	    !first_target(process, &insn, &slot, &target) ||
	    (insn.is_indirect && (process_protection(process, slot) & PF_W)))
		return false;
	*ret = through_stub(process, target);
	return true;
}
