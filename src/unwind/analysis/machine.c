#include "unwind/analysis/machine.h"

// No field of a struct lies this far from its start, and no table lies below it.
#define LOWEST_TABLE_ADDRESS 0x10000

static const struct value unknown = { TERM_UNKNOWN, 0 };

struct term term_of(const struct terms *terms, struct value value)
{
	if (value.term < TERM_FIRST_MADE)
		return (struct term){ .kind = TERM_IS_GIVEN };
	return terms->made.items[value.term - TERM_FIRST_MADE];
}

static struct value make_term(struct terms *terms, struct term term)
{
	vec_push(&terms->made, term);
	return (struct value){ (uint32_t)(TERM_FIRST_MADE + terms->made.count - 1), 0 };
}

void machine_init(struct machine *machine)
{
	*machine = (struct machine){ .compared = -1 };
	for (int slot = 0; slot < REG_SLOTS; slot++)
		machine->regs[slot] = value_initial(slot);
}

void machine_enter_module(struct process *process, struct machine *machine, uint64_t addr)
{
	const struct arch *arch = process->arch;
	struct placement placement;
	struct elf_section got;

	if (!arch->got_pointer.slot)
		return;
	machine->regs[arch->got_pointer.slot] = unknown;
	if (process_place(process, addr, &placement) && image_binary(placement.image) &&
	    elf_file_section(image_binary(placement.image), ".got", &got))
		machine->regs[arch->got_pointer.slot] = value_constant(
			placement.bias + got.header.sh_addr + arch->got_pointer.offset);
}

static struct value source(const struct machine *machine, int slot)
{
	return slot == REG_NONE ? value_constant(0) : machine->regs[slot];
}

static void assign(struct terms *terms, struct machine *machine, int slot, struct value value)
{
	// Code only ever sets it up, or restores it after a call.
	if (slot && slot == terms->process->arch->got_pointer.slot)
		return;
	// What is stored from here on can still be told apart by its distance from this sp.
	if (slot == terms->process->arch->sp && value.term < TERM_INITIAL)
		value = make_term(terms, (struct term){ .kind = TERM_IS_OPAQUE });
	machine->regs[slot] = value;
}

// The operand `b`, extended and shifted.
static struct value scaled(struct terms *terms, struct value b, const struct effect *effect)
{
	struct term term = term_of(terms, b);

	if (!effect->shift && !effect->size)
		return b;
	if (b.term == TERM_ZERO)
		return value_constant((uint64_t)b.offset << effect->shift);
	if (term.kind != TERM_IS_ENTRY || b.offset)
		return unknown;
	term.shift = effect->shift;
	term.is_signed = effect->size == term.size ? effect->is_signed : term.is_signed;
	return make_term(terms, term);
}

static struct value sum(struct value a, struct value b)
{
	if (b.term == TERM_ZERO)
		return value_plus(a, b.offset);
	return a.term == TERM_ZERO ? value_plus(b, a.offset) : unknown;
}

static struct store *find_store(struct machine *machine, struct value address)
{
	for (size_t i = 0; i < machine->store_count; i++) {
		if (value_equal(machine->stores[i].address, address))
			return &machine->stores[i];
	}
	return NULL;
}

static bool is_on_stack(const struct terms *terms, struct value value)
{
	return value.term == value_initial(terms->process->arch->sp).term ||
	       term_of(terms, value).kind == TERM_IS_OPAQUE;
}

static struct value load(struct terms *terms, struct machine *machine, const struct effect *effect)
{
	struct value a = source(machine, effect->a), b = source(machine, effect->b);

	// An index has other values on other paths, so it counts as unknown.
	if (effect->b != REG_NONE) {
		bool base_is_b = !effect->shift && b.term == TERM_ZERO &&
				 (a.term != TERM_ZERO || a.offset < b.offset);

		a = sum(base_is_b ? b : a, unknown);
	}

	struct value address = value_plus(a, effect->imm);
	bool is_word = effect->size == terms->process->arch->format.word_size;
	const struct store *store = find_store(machine, address);

	if (store)
		return is_word ? store->content : unknown;
	if (address.term != TERM_ZERO && address.offset >= LOWEST_TABLE_ADDRESS &&
	    !is_on_stack(terms, address))
		return make_term(terms, (struct term){ TERM_IS_ENTRY,
						       value_constant((uint64_t)address.offset),
						       .size = effect->size,
						       .is_signed = effect->is_signed });
	if (address.term == TERM_UNKNOWN || !is_word)
		return unknown;
	return make_term(terms, (struct term){ .kind = TERM_IS_LOADED, .address = address });
}

// Whether a caller's register, or the way back to its stack, may depend on this register's value.
static bool is_worth_storing(const struct terms *terms, const struct machine *machine, int slot)
{
	const struct arch *arch = terms->process->arch;
	uint64_t preserved = arch->callee_saved | (arch->link == REG_NONE ? 0 : BIT(arch->link));
	struct value value = machine->regs[slot];
	struct term term = term_of(terms, value);
	uint32_t sp_term = machine->regs[arch->sp].term;

	if (slot == arch->sp || value_equal(value, value_initial(arch->sp)))
		return true;
	if (is_on_stack(terms, value))
		return value.term != sp_term;
	// What an epilogue has restored, the function that it jumps to may save again.
	if (term.kind == TERM_IS_LOADED)
		return preserved & BIT(slot) && !value.offset &&
		       (is_on_stack(terms, term.address) || term.address.term == sp_term ||
			term.address.term == value_initial(arch->fp).term);
	return value.term >= TERM_INITIAL && value.term < TERM_FIRST_MADE && !value.offset &&
	       preserved & BIT(value.term - TERM_INITIAL);
}

static void store(struct terms *terms, struct machine *machine, const struct effect *effect)
{
	struct value address = value_plus(source(machine, effect->a), effect->imm);
	bool is_word = effect->size == terms->process->arch->format.word_size;
	struct value content =
		effect->b != REG_NONE && is_word ? machine->regs[effect->b] : unknown;
	struct store *earlier = find_store(machine, address);

	if (earlier)
		earlier->content = content;
	else if (address.term >= TERM_INITIAL && machine->store_count < MACHINE_MAX_STORES &&
		 content.term != TERM_UNKNOWN && is_worth_storing(terms, machine, effect->b))
		machine->stores[machine->store_count++] = (struct store){ address, content };
}

static struct value calculate(struct terms *terms, const struct machine *machine,
			      const struct effect *effect)
{
	struct value a = source(machine, effect->a);
	struct value b = scaled(terms, source(machine, effect->b), effect);

	if (effect->kind == EFFECT_ADD)
		return value_plus(sum(a, b), effect->imm);
	if (effect->kind == EFFECT_SUB && b.term == TERM_ZERO)
		return sum(a, value_constant(-(uint64_t)b.offset));
	if (effect->kind == EFFECT_AND && a.term == TERM_ZERO)
		return value_constant((uint64_t)(a.offset & effect->imm));
	return unknown;
}

static int64_t compared_constant(const struct machine *machine, const struct effect *effect)
{
	if (effect->a != REG_NONE && machine->regs[effect->a].term == TERM_ZERO)
		return machine->regs[effect->a].offset;
	if (effect->b != REG_NONE && machine->regs[effect->b].term == TERM_ZERO)
		return machine->regs[effect->b].offset;
	return effect->imm;
}

void machine_execute(struct terms *terms, struct machine *machine, const struct insn *insn)
{
	machine->regs[REG_PC] = unknown;
	for (const struct effect *effect = insn->effects;
	     effect < insn->effects + insn->effect_count; effect++) {
		if (effect->dst == terms->process->arch->sp && effect->a != REG_NONE)
			machine->sp_sources |= BIT(effect->a);
		if (effect->kind == EFFECT_STORE)
			store(terms, machine, effect);
		else if (effect->kind == EFFECT_COMPARE)
			machine->compared = compared_constant(machine, effect);
		else if (effect->kind == EFFECT_LOAD)
			assign(terms, machine, effect->dst, load(terms, machine, effect));
		else
			assign(terms, machine, effect->dst, calculate(terms, machine, effect));
	}
	for (uint64_t left = insn->clobbered; left; left &= left - 1)
		assign(terms, machine, __builtin_ctzll(left), unknown);
}

void machine_return_from_call(const struct arch *arch, struct machine *machine, uint64_t kept)
{
	kept |= arch->callee_saved | BIT(arch->sp);
	if (arch->got_pointer.slot)
		kept |= BIT(arch->got_pointer.slot);
	for (int slot = 0; slot < REG_SLOTS; slot++) {
		if (!(kept & BIT(slot)))
			machine->regs[slot] = unknown;
	}
	machine->compared = -1;
}

uint64_t machine_target(const struct terms *terms, const struct machine *machine,
			const struct insn *insn)
{
	struct process *process = terms->process;
	struct value target = machine->regs[REG_PC];
	struct term term = term_of(terms, target);
	uint64_t base = 0;

	if (!insn->is_indirect)
		return insn->target;
	if (target.term != TERM_ZERO &&
	    (term.kind != TERM_IS_LOADED || term.address.term != TERM_ZERO ||
	     !process_read_word(process, arch_wrap(process->arch, (uint64_t)term.address.offset),
				&base)))
		return 0;
	return arch_wrap(process->arch, base + (uint64_t)target.offset) & process->core->code_mask;
}

uint64_t machine_case(const struct terms *terms, const struct machine *machine,
		      const struct insn *insn, uint64_t index)
{
	const struct arch *arch = terms->process->arch;
	struct value target = machine->regs[REG_PC];
	struct term table = term_of(terms, target);
	uint64_t entry, at = arch_wrap(arch, (uint64_t)table.address.offset + index * table.size);

	if (insn->case_size)
		return insn->target + index * insn->case_size;
	if (table.kind != TERM_IS_ENTRY || !table.size || table.size > sizeof(uint64_t) ||
	    !process_read_uint(terms->process, at, table.size, &entry))
		return 0;
	if (table.is_signed)
		entry = (uint64_t)sign_extend(entry, 8U * table.size);
	return arch_wrap(arch, (entry << table.shift) + (uint64_t)target.offset);
}
