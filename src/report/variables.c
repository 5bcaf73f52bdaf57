#include "report/variables.h"

#include <dwarf.h>

#include "base/limits.h"
#include "report/variable_type.h"
#include "report/variable_value.h"

// For one function. Only generated code has more.
#define LIMIT_VARIABLES 256

struct variable {
	Dwarf_Die die;
	const void *origin; // the same in each instance of the function
};

typedef VEC(struct variable) variable_list;

// The DIE itself if it has none. With link-time optimisation an origin has an origin.
static Dwarf_Die origin_of(Dwarf_Die *die)
{
	Dwarf_Die origin = *die, next;
	Dwarf_Attribute attribute;

	for (int i = 0; i < 2 && dwarf_attr(&origin, DW_AT_abstract_origin, &attribute) &&
			dwarf_formref_die(&attribute, &next);
	     i++)
		origin = next;
	return origin;
}

// An instance of a variable takes the place of its origin.
static void add_variable(Dwarf_Die *die, variable_list *list)
{
	const void *origin = origin_of(die).addr;

	vec_for_each(known, list) {
		if (known->origin != origin)
			continue;
		if (die->addr != origin)
			known->die = *die;
		return;
	}
	if (list->count < LIMIT_VARIABLES)
		vec_push(list, (struct variable){ *die, origin });
}

static void add_children(Dwarf_Die *scope, int tag, variable_list *list)
{
	bool is_pack = dwarf_tag(scope) == DW_TAG_GNU_formal_parameter_pack;
	Dwarf_Die child;

	for (int status = dwarf_child(scope, &child); status == 0;
	     status = dwarf_siblingof(&child, &child)) {
		if (dwarf_tag(&child) == tag)
			add_variable(&child, list);
		else if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack && !is_pack)
			add_children(&child, tag, list);
	}
}

// An instance of an inlined or cloned function lists its variables in any order, and may leave out
// those that are gone or static. Its origin has them all, in the order of the source.
static void add_scope(struct debuginfo *info, Dwarf_Die *narrow, int tag, variable_list *list)
{
	Dwarf_Die scope;

	if (!debuginfo_widen(info, narrow, &scope))
		return;

	Dwarf_Die origin = origin_of(&scope);

	if (origin.addr != scope.addr)
		add_children(&origin, tag, list);
	add_children(&scope, tag, list);
}

// The arguments, then the locals from the innermost block outwards.
static void list_variables(const struct variable_frame *frame, size_t level, variable_list *list)
{
	Dwarf_Die *scopes = frame->scopes.dies;
	size_t end = frame->scopes.count, start = end;

	for (;; end = start) {
		if (start == 0)
			return;
		while (--start && dwarf_tag(&scopes[start]) == DW_TAG_lexical_block)
			;
		if (level-- == 0)
			break;
	}
	add_scope(frame->info, &scopes[start], DW_TAG_formal_parameter, list);
	while (end-- > start)
		add_scope(frame->info, &scopes[end], DW_TAG_variable, list);
}

// Not the compiler's own, such as __func__, nor the declaration of a global.
static bool is_shown(Dwarf_Die *die)
{
	return dwarf_diename(die) && (dwarf_tag(die) == DW_TAG_formal_parameter ||
				      (!dwarf_hasattr_integrate(die, DW_AT_artificial) &&
				       !dwarf_hasattr_integrate(die, DW_AT_declaration)));
}

const struct report_variables *variables_read(struct process *process,
					      const struct core_thread *thread,
					      const struct stack *stack, const struct frame *frame,
					      const struct regs *regs, size_t level,
					      struct arena *arena)
{
	CLEANUP(vec_cleanup) variable_list list = { 0 };
	struct variable_frame context;

	if (!regs || !variable_frame_init(process, stack, frame, regs, &context))
		return NULL;
	if (frame == stack->frames.items)
		context.float_regs = thread->float_regs;
	list_variables(&context, level, &list);

	struct report_variables *variables = arena_alloc(
		arena, 1, sizeof(*variables) + list.count * sizeof(struct report_variable));

	vec_for_each(variable, &list) {
		Dwarf_Die *die = &variable->die;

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
