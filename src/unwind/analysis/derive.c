#include "unwind/analysis/derive.h"

#include <dwarf.h>

#define MOST_LOADS 3

// base + offsets[0], then for each load: the word there + the next offset.
struct formula {
	int base;
	size_t loads;
	int64_t offsets[MOST_LOADS + 1];
};

struct draft {
	struct recovery cfa, return_address;
	struct recovery registers[REG_SLOTS];
	size_t count;
};

static const struct rule *draft_finish(const struct draft *draft, struct arena *arena)
{
	size_t size = draft->count * sizeof(struct recovery);

	if (draft->cfa.kind == RECOVER_UNDEFINED || draft->return_address.kind == RECOVER_UNDEFINED)
		return NULL;

	struct rule *rule = arena_alloc(arena, 1, sizeof(*rule) + size);

	rule->cfa = draft->cfa;
	rule->return_address = draft->return_address;
	rule->count = (uint8_t)draft->count;
	memcpy(rule->registers, draft->registers, size);
	return rule;
}

static void draft_add(struct draft *draft, int slot, struct recovery how)
{
	how.slot = (int8_t)slot;
	draft->registers[draft->count++] = how;
}

static void formula_add(struct formula *formula, int64_t offset)
{
	int64_t *last = &formula->offsets[formula->loads];

	*last = (int64_t)((uint64_t)*last + (uint64_t)offset);
}

static bool formula_load(struct formula *formula)
{
	if (formula->loads == MOST_LOADS)
		return false;
	formula->offsets[++formula->loads] = 0;
	return true;
}

static struct recovery formula_recovery(const struct arch *arch, const struct formula *formula,
					struct arena *arena)
{
	if (formula->loads == 0 || (formula->loads == 1 && formula->offsets[1] == 0))
		return (struct recovery){ .kind = formula->loads ? RECOVER_AT_REGISTER
								 : RECOVER_REGISTER_PLUS,
					  .base = (int8_t)formula->base,
					  .offset = formula->offsets[0] };

	size_t count = 1 + 2 * formula->loads;
	Dwarf_Op *ops = ARENA_ARRAY(arena, Dwarf_Op, count);

	ops[0] = (Dwarf_Op){ .atom = DW_OP_bregx,
			     .number = formula->base == REG_EXTRA ? arch->extra_column
								  : (unsigned)formula->base,
			     .number2 = (Dwarf_Word)formula->offsets[0] };
	for (size_t i = 1; i <= formula->loads; i++) {
		ops[2 * i - 1].atom = DW_OP_deref;
		ops[2 * i] = (Dwarf_Op){ .atom = DW_OP_plus_uconst,
					 .number = (Dwarf_Word)formula->offsets[i] };
	}
	return (struct recovery){ .kind = RECOVER_EXPRESSION_VALUE,
				  .op_count = (uint16_t)count,
				  .ops = ops };
}

// A value in terms of the registers at the start of the path.
static bool formula_from_start(const struct terms *terms, struct value value, size_t depth,
			       struct formula *ret)
{
	struct term term = term_of(terms, value);

	if (value.term >= TERM_INITIAL && value.term < TERM_FIRST_MADE)
		*ret = (struct formula){ .base = (int)value.term - TERM_INITIAL };
	else if (term.kind != TERM_IS_LOADED || depth == MOST_LOADS ||
		 !formula_from_start(terms, term.address, depth + 1, ret) || !formula_load(ret))
		return false;
	formula_add(ret, value.offset);
	return true;
}

static struct recovery recover_from_start(const struct path *path, struct value value,
					  struct arena *arena)
{
	struct formula formula;

	if (!formula_from_start(&path->terms, value, 0, &formula))
		return (struct recovery){ .kind = RECOVER_UNDEFINED };
	return formula_recovery(path->terms.process->arch, &formula, arena);
}

const struct rule *derive_from_return(const struct path *path, struct arena *arena)
{
	const struct arch *arch = path->terms.process->arch;
	const struct value *regs = path->machine.regs;
	struct term target = term_of(&path->terms, regs[REG_PC]);
	// As in the unwind tables, the caller's sp is that at the call, before any arguments are
	// popped.
	bool was_pushed = arch->link == REG_NONE && target.kind == TERM_IS_LOADED;
	struct value sp =
		was_pushed ? value_plus(target.address, arch->format.word_size) : regs[arch->sp];
	struct draft draft = { .cfa = recover_from_start(path, sp, arena),
			       .return_address = recover_from_start(path, regs[REG_PC], arena) };

	for (int slot = 0; slot < REG_SLOTS; slot++) {
		if (arch->callee_saved & BIT(slot) && !value_equal(regs[slot], value_initial(slot)))
			draft_add(&draft, slot, recover_from_start(path, regs[slot], arena));
	}
	return draft_finish(&draft, arena);
}

// The state at a point, and the registers that its frame can still supply.
struct view {
	const struct arch *arch;
	const struct machine *machine;
	uint64_t usable;
	int preferred;
	struct arena *arena;
};

static bool formula_from_register(const struct view *view, int slot, struct value value,
				  struct formula *ret)
{
	if (slot < 0 || !(view->usable & BIT(slot)) || view->machine->regs[slot].term != value.term)
		return false;
	*ret = (struct formula){ .base = slot, .offsets = { value.offset } };
	formula_add(ret, (int64_t) - (uint64_t)view->machine->regs[slot].offset);
	return true;
}

// A value in terms of the registers at the point, or of a word on the stack that holds it.
static bool formula_at_point(const struct view *view, struct value value, size_t depth,
			     struct formula *ret)
{
	const struct machine *machine = view->machine;

	if (formula_from_register(view, view->preferred, value, ret) ||
	    formula_from_register(view, view->arch->sp, value, ret))
		return true;
	for (int slot = 0; slot < REG_SLOTS; slot++) {
		if (formula_from_register(view, slot, value, ret))
			return true;
	}
	for (size_t i = 0; i < machine->store_count && depth + 1 < MOST_LOADS; i++) {
		const struct store *store = &machine->stores[i];

		if (store->content.term == value.term &&
		    formula_at_point(view, store->address, depth + 1, ret) && formula_load(ret)) {
			formula_add(ret, (int64_t)((uint64_t)value.offset -
						   (uint64_t)store->content.offset));
			return true;
		}
	}
	return false;
}

static const struct store *find_saved(const struct machine *machine, int slot)
{
	for (size_t i = 0; i < machine->store_count; i++) {
		if (value_equal(machine->stores[i].content, value_initial(slot)))
			return &machine->stores[i];
	}
	return NULL;
}

// What a register held at the entry. Another path may have changed the register, so its saved copy
// counts first, unless that has been popped.
static struct recovery recover_initial(const struct view *view, int slot)
{
	const struct store *saved = find_saved(view->machine, slot);
	struct value sp = view->machine->regs[view->arch->sp];
	struct formula formula;
	bool is_popped =
		saved && saved->address.term == sp.term && saved->address.offset < sp.offset;

	if ((!saved || is_popped) &&
	    formula_from_register(view, slot, value_initial(slot), &formula))
		return formula_recovery(view->arch, &formula, view->arena);
	if (saved && saved->address.term == value_initial(view->arch->sp).term)
		return (struct recovery){
			.kind = RECOVER_AT_CFA,
			.offset =
				value_plus(saved->address, -arch_pushed_by_call(view->arch)).offset
		};
	if (saved ? formula_at_point(view, saved->address, 0, &formula) && formula_load(&formula)
		  : formula_at_point(view, value_initial(slot), 0, &formula))
		return formula_recovery(view->arch, &formula, view->arena);
	return (struct recovery){ .kind = RECOVER_UNDEFINED };
}

static const struct rule *derive_at_point(const struct view *view)
{
	const struct arch *arch = view->arch;
	int64_t pushed = arch_pushed_by_call(arch);
	struct formula cfa;

	if (!formula_at_point(view, value_plus(value_initial(arch->sp), pushed), 0, &cfa))
		return NULL;

	struct draft draft = {
		.cfa = formula_recovery(arch, &cfa, view->arena),
		.return_address =
			pushed ? (struct recovery){ .kind = RECOVER_AT_CFA, .offset = -pushed }
			       : recover_initial(view, arch->link),
	};

	for (int slot = 0; slot < REG_SLOTS; slot++) {
		if (arch->callee_saved & BIT(slot))
			draft_add(&draft, slot, recover_initial(view, slot));
	}
	return draft_finish(&draft, view->arena);
}

size_t derive_from_entry(const struct path *path, struct point point, struct arena *arena,
			 const struct rule *ret[MAX_DERIVED_RULES])
{
	const struct arch *arch = path->terms.process->arch;
	const struct machine *machine = &path->machine;
	const struct store *saved_fp = find_saved(machine, arch->fp);
	// With a frame pointer there may be an alloca on another path, so sp is only second best.
	bool has_record =
		saved_fp &&
		value_equal(arch->frame_record.is_back_chain ? machine->regs[arch->sp]
							     : saved_fp->address,
			    value_plus(machine->regs[arch->fp], arch->frame_record.caller_fp));
	struct view view = {
		.arch = arch,
		.machine = machine,
		.usable = point.is_exact ? UINT64_MAX : arch->callee_saved | BIT(arch->sp),
		.preferred = path->uses_other_fp ? arch->other_fp
			     : has_record	 ? arch->fp
						 : arch->sp,
		.arena = arena,
	};
	size_t count = 0;

	while (count < MAX_DERIVED_RULES && (ret[count] = derive_at_point(&view))) {
		const struct recovery *cfa = &ret[count++]->cfa;

		if (cfa->kind == RECOVER_EXPRESSION_VALUE ||
		    (cfa->base == arch->sp && !point.is_exact))
			break;
		view.usable &= ~BIT(cfa->base);
	}
	return count;
}
