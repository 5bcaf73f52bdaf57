// What the DIE of a function, a type or a variable is called.

#include "base/limits.h"
#include "debuginfo/demangle.h"
#include "debuginfo/scopes.h"
#include "debuginfo/unit.h"

// From a concrete DIE to its declaration, which takes LTO four steps.
#define MAX_ORIGIN_STEPS 16
#define MAX_QUALIFIERS 64

struct names {
	const char *plain, *linkage;
	Dwarf_Die declaration;
};

static const char *nonempty_string(struct debuginfo *info, Dwarf_Die *die, unsigned attribute)
{
	const char *text = unit_string(info, die, attribute);

	return text && *text ? text : NULL;
}

static bool follow_origin(struct debuginfo *info, Dwarf_Die *die)
{
	return debuginfo_follow(info, die, DW_AT_abstract_origin, die) ||
	       debuginfo_follow(info, die, DW_AT_specification, die);
}

bool debuginfo_seek_origin(struct debuginfo *info, Dwarf_Die *die, unsigned attribute)
{
	for (unsigned step = 0; !dwarf_hasattr(die, attribute); step++) {
		if (step == MAX_ORIGIN_STEPS || !follow_origin(info, die))
			return false;
	}
	return true;
}

static struct names names_of(struct debuginfo *info, Dwarf_Die *die)
{
	struct names names = { .declaration = *die };

	die = &names.declaration;
	for (unsigned step = 0; step < MAX_ORIGIN_STEPS; step++) {
		if (!names.plain)
			names.plain = nonempty_string(info, die, DW_AT_name);
		if (!names.linkage)
			names.linkage = nonempty_string(info, die, DW_AT_linkage_name);
		if (!names.linkage)
			names.linkage = nonempty_string(info, die, DW_AT_MIPS_linkage_name);
		if (!follow_origin(info, die))
			break;
	}
	return names;
}

const char *debuginfo_plain_name(struct debuginfo *info, Dwarf_Die *die)
{
	return names_of(info, die).plain;
}

const char *debuginfo_symbol_name(struct debuginfo *info, Dwarf_Die *die)
{
	struct names names = names_of(info, die);

	return names.linkage ? names.linkage : names.plain;
}

static bool is_in_c_unit(struct debuginfo *info, Dwarf_Die *die)
{
	uint64_t language = unit_number(&unit_of(info, die)->root, DW_AT_language, 0);

	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

// In the demangler's words, as far as DWARF allows.
static const char *describe_unnamed(Dwarf_Die *scope, const char *member)
{
	switch (dwarf_tag(scope)) {
	case DW_TAG_namespace:
		return "(anonymous namespace)";
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		return has_prefix(member, "operator()") ? "{lambda}" : "{unnamed type}";
	default:
		return NULL;
	}
}

// gcc gives no linkage name to what is local to a unit, so the name is put together from the
// scopes around its declaration, up to one that has a linkage name.
static const char *qualify(struct debuginfo *info, struct names names, struct arena *scratch)
{
	const char *name = names.plain;
	Dwarf_Die scope;

	if (is_in_c_unit(info, &names.declaration))
		return name;
	for (unsigned count = 0;
	     count < MAX_QUALIFIERS && scopes_parent(info, &names.declaration, &scope); count++) {
		names = names_of(info, &scope);

		const char *whole = names.linkage && dwarf_tag(&scope) == DW_TAG_subprogram
					    ? demangle(scratch, names.linkage)
					    : NULL;
		const char *qualifier = whole ? whole : names.plain;

		if (!qualifier)
			qualifier = describe_unnamed(&scope, name);
		if (qualifier)
			name = arena_printf(scratch, "%.*s::%.*s", LIMIT_NAME_LENGTH, qualifier,
					    LIMIT_NAME_LENGTH, name);
		if (whole)
			break;
	}
	return name;
}

const char *debuginfo_qualified_name(struct debuginfo *info, Dwarf_Die *die)
{
	struct names names = names_of(info, die);
	// Each inlined copy of a function has the same names, but instances of a template may share
	// a declaration.
	const void *const key[] = { names.linkage, names.plain, names.declaration.addr };
	void **slot = map_slot(&info->names, key, sizeof(key));

	if (!*slot) {
		CLEANUP(arena_deinit) struct arena scratch = { 0 };
		const char *name = names.linkage ? demangle(&info->arena, names.linkage) : NULL;

		if (!name) {
			name = names.plain ? qualify(info, names, &scratch) : names.linkage;
			name = name ? arena_strndup(&info->arena, name, LIMIT_NAME_LENGTH) : NULL;
		}
		*slot = (void *)name;
	}
	return *slot;
}
