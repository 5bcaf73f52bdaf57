#include "runtime/getter.h"

// Unoptimised, a getter of a std::string's text takes a few calls and some fifty instructions.
#define MAX_GETTER_STEPS 256
#define MAX_GETTER_DEPTH 8
#define MAX_GETTER_STORES 64

// Its stack is imagined in the first page, where no process has memory.
#define STACK_TOP (2 * KIB)
#define STACK_END (4 * KIB)

struct getter {
	struct process *process;
	struct regs regs;
	struct regs target; // of an indirect transfer, as slot 0
	struct {
		uint64_t addr, value;
		bool is_known;
	} stores[MAX_GETTER_STORES];
	size_t store_count;
	uint64_t returns[MAX_GETTER_DEPTH];
	size_t depth;
};

static bool operand(const struct getter *getter, int slot, uint64_t *ret)
{
	*ret = 0;
	return slot == REG_NONE || regs_get(&getter->regs, slot, ret);
}

static bool load(const struct getter *getter, uint64_t addr, uint64_t *ret)
{
	if (addr >= STACK_END)
		return process_read_word(getter->process, addr, ret);
	for (size_t i = getter->store_count; i-- > 0;) {
		if (getter->stores[i].addr == addr) {
			*ret = getter->stores[i].value;
			return getter->stores[i].is_known;
		}
	}
	return false;
}

static bool store(struct getter *getter, const struct effect *effect)
{
	const struct arch *arch = getter->process->arch;
	uint64_t base;

	if (!operand(getter, effect->a, &base) || getter->store_count == MAX_GETTER_STORES)
		return false;

	typeof(*getter->stores) *entry = &getter->stores[getter->store_count++];

	entry->addr = arch_wrap(arch, base + (uint64_t)effect->imm);
	entry->is_known = effect->size == arch->format.word_size &&
			  regs_get(&getter->regs, effect->b, &entry->value);
	return entry->addr < STACK_END;
}

static bool calculate(const struct getter *getter, const struct effect *effect, uint64_t *ret)
{
	const struct arch *arch = getter->process->arch;
	uint64_t a, b;

	if (!operand(getter, effect->a, &a) || !operand(getter, effect->b, &b))
		return false;
	*ret = arch_wrap(arch, a + (b << effect->shift) + (uint64_t)effect->imm);
	if (effect->kind == EFFECT_LOAD)
		return effect->size == arch->format.word_size && load(getter, *ret, ret);
	return effect->kind == EFFECT_ADD && !effect->size;
}

static bool execute(struct getter *getter, const struct insn *insn)
{
	bool has_store = false;

	getter->target.known = 0;
	for (const struct effect *effect = insn->effects;
	     effect < insn->effects + insn->effect_count; effect++) {
		struct regs *regs = effect->dst == REG_PC ? &getter->target : &getter->regs;
		int slot = effect->dst == REG_PC ? 0 : effect->dst;
		uint64_t value;

		has_store |= effect->kind == EFFECT_STORE;
		if (effect->kind == EFFECT_STORE && !store(getter, effect))
			return false;
		if (slot == REG_NONE)
			continue;
		if (calculate(getter, effect, &value))
			regs_set(regs, slot, value);
		else
			regs->known &= ~BIT(slot);
	}
	getter->regs.known &= ~insn->clobbered;
	for (size_t i = 0; i < insn->access_count; i++) {
		if (insn->accesses[i].kind == ACCESS_WRITE && !has_store && insn->flow != FLOW_CALL)
			return false;
	}
	return true;
}

// Where control goes from the instruction just executed, whose successor is at `next`.
static bool follow(struct getter *getter, const struct insn *insn, uint64_t next, uint64_t *ret)
{
	const struct arch *arch = getter->process->arch;

	*ret = insn->flow == FLOW_NEXT ? next : insn->target;
	if (insn->flow == FLOW_RETURN) {
		*ret = getter->returns[--getter->depth];
		return true;
	}
	if (insn->flow == FLOW_CALL) {
		if (getter->depth == MAX_GETTER_DEPTH)
			return false;
		getter->returns[getter->depth++] = next;
		getter->regs.value[arch->sp] -= (uint64_t)arch_pushed_by_call(arch);
	} else if (insn->flow != FLOW_JUMP) {
		return insn->flow == FLOW_NEXT && !insn->is_system_call;
	}
	return !insn->is_indirect || regs_get(&getter->target, 0, ret);
}

bool getter_result(struct process *process, uint64_t method, uint64_t object, uint64_t *ret)
{
	const struct arch *arch = process->arch;
	struct getter getter = { .process = process };
	uint64_t pc = method;

	regs_set(&getter.regs, arch->sp, STACK_TOP);
	if (arch->argument != REG_NONE)
		regs_set(&getter.regs, arch->argument, object);
	for (size_t i = 0; i < MAX_GETTER_STEPS; i++) {
		struct insn insn;

		if (!process_is_code(process, arch_plain(arch, pc)) ||
		    !arch->decode(process_view(process, arch_plain(arch, pc)), pc, &insn) ||
		    !execute(&getter, &insn))
			return false;
		if (insn.flow == FLOW_RETURN && !getter.depth)
			return regs_get(&getter.regs, arch->result, ret);
		if (!follow(&getter, &insn, pc + insn.length, &pc))
			return false;
	}
	return false;
}
