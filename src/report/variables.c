#include "report/variables.h"

#include <dwarf.h>

#include "base/limits.h"
#include "report/variable_type.h"
#include "report/variable_value.h"

// For one function. Only generated code has more.
#define LIMIT_VARIABLES 256

typedef VEC(Dwarf_Die) die_list;

static void add_children(Dwarf_Die *scope, int tag, bool is_pack, die_list *dies)
{
	Dwarf_Die child;

	for (int status = dwarf_child(scope, &child); status == 0 && dies->count < LIMIT_VARIABLES;
	     status = dwarf_siblingof(&child, &child)) {
		if (dwarf_tag(&child) == tag)
			vec_push(dies, child);
		else if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack && !is_pack)
			add_children(&child, tag, true, dies);
	}
}

// The DIE itself if it has none. With link-time optimisation an origin has an origin.
static Dwarf_Die origin_of(Dwarf_Die *die)
{
	Dwarf_Die origin = *die, next;
	Dwarf_Attribute attribute;

	for (int i = 0;
	     i < 2 &&
	     dwarf_formref_die(dwarf_attr(&origin, DW_AT_abstract_origin, &attribute), &next);
	     i++)
		origin = next;
	return origin;
}

// An instance of an inlined or cloned function lists its variables in any order, and may leave out
// those that are gone or static. So each takes the place of its origin in the source's list.
static void add_scope(Dwarf_Die *scope, int tag, die_list *dies)
{
	CLEANUP(vec_cleanup) die_list own = { 0 };
	size_t first = dies->count;
	Dwarf_Die origin = origin_of(scope);

	if (origin.addr != scope->addr)
		add_children(&origin, tag, false, dies);
	add_children(scope, tag, false, &own);

	size_t end = dies->count;

	vec_for_each(die, &own) {
		size_t at = first;

		origin = origin_of(die);
		while (at < end && dies->items[at].addr != origin.addr)
			at++;
		if (at < end)
			dies->items[at] = *die;
		else if (dies->count < LIMIT_VARIABLES)
			vec_push(dies, *die);
	}
}

// The arguments, then the locals from the innermost block outwards.
static void list_variables(const struct variable_frame *frame, size_t level, die_list *dies)
{
	Dwarf_Die *scopes = frame->scopes.dies;
	size_t end = frame->scopes.count, start = end;
	Dwarf_Die scope;

	for (;; end = start) {
		if (start == 0)
			return;
		while (--start && dwarf_tag(&scopes[start]) == DW_TAG_lexical_block)
			;
		if (level-- == 0)
			break;
	}
	if (debuginfo_widen(frame->info, &scopes[start], &scope))
		add_scope(&scope, DW_TAG_formal_parameter, dies);
	while (end-- > start) {
		if (debuginfo_widen(frame->info, &scopes[end], &scope))
			add_scope(&scope, DW_TAG_variable, dies);
	}
}

// Not the compiler's own, such as __func__, nor the declaration of a global.
static bool is_shown(Dwarf_Die *die)
{
	return dwarf_diename(die) && (dwarf_tag(die) == DW_TAG_formal_parameter ||
				      (!dwarf_hasattr_integrate(die, DW_AT_artificial) &&
				       !dwarf_hasattr_integrate(die, DW_AT_declaration)));
}

const struct report_variables *variables_read(struct process *process,
					      UNUSED const struct core_thread *thread,
					      const struct stack *stack, const struct frame *frame,
					      const struct regs *regs, size_t level,
					      struct arena *arena)
{
	CLEANUP(vec_cleanup) die_list dies = { 0 };
	struct variable_frame context;

	if (!regs || !variable_frame_init(process, stack, frame, regs, &context))
		return NULL;
	list_variables(&context, level, &dies);

	struct report_variables *variables = arena_alloc(
		arena, 1, sizeof(*variables) + dies.count * sizeof(struct report_variable));

	vec_for_each(die, &dies) {
		if (is_shown(die))
			variables->items[variables->count++] = (struct report_variable){
				.name = arena_strndup(arena, dwarf_diename(die), LIMIT_NAME_LENGTH),
				.type = type_name(context.info, die, arena),
				.value = variable_value(&context, die, arena),
				.is_argument = dwarf_tag(die) == DW_TAG_formal_parameter,
			};
	}
	variable_frame_deinit(&context);
	return variables->count ? variables : NULL;
}
