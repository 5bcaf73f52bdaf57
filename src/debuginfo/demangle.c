#include "debuginfo/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "base/limits.h"

// Of a name with a parameter pack, once its back-references are expanded.
#define MAX_NAME_PARTS 1000000

// With its own limit, it refuses any name over 1,024 bytes. Rust's must keep that limit, which
// alone ends a name that refers to itself.
#define CXX_OPTIONS (DMGL_ANSI | DMGL_NO_RECURSE_LIMIT)

static const char ellipsis[] = "...";

typedef int demangler(const char *name, int options, demangle_callbackref callback, void *context);

struct output {
	char text[LIMIT_NAME_LENGTH + 1];
	size_t length;
	jmp_buf full;
};

// A short name can expand to gigabytes, and a jump is the only way to stop the demanglers.
static void collect(const char *piece, size_t size, void *context)
{
	struct output *out = context;
	size_t taken = MIN(size, LIMIT_NAME_LENGTH - out->length);

	memcpy(out->text + out->length, piece, taken);
	out->length += taken;
	if (taken < size)
		longjmp(out->full, 1);
}

static bool run_into(struct output *out, demangler *method, const char *name, int options)
{
	if (setjmp(out->full) == 0)
		return method(name, options, collect, out);
	memcpy(out->text + out->length - strlen(ellipsis), ellipsis, sizeof(ellipsis));
	return true;
}

static const char *run(struct arena *arena, demangler *method, const char *name, int options)
{
	struct output out;

	out.length = 0;
	if (strlen(name) > LIMIT_MANGLED_LENGTH || !run_into(&out, method, name, options) ||
	    out.length == 0)
		return NULL;
	return arena_strndup(arena, out.text, out.length);
}

// Counts the parts of a name against `budget`, which stops at 0.
static void count_parts(const struct demangle_component *part, size_t *budget)
{
	if (!part || !*budget)
		return;
	--*budget;
	switch (part->type) {
	case DEMANGLE_COMPONENT_LAMBDA:
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
		count_parts(part->u.s_unary_num.sub, budget);
		break;
	case DEMANGLE_COMPONENT_NAME:
	case DEMANGLE_COMPONENT_SUB_STD:
	case DEMANGLE_COMPONENT_CTOR:
	case DEMANGLE_COMPONENT_DTOR:
	case DEMANGLE_COMPONENT_OPERATOR:
	case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
	case DEMANGLE_COMPONENT_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_FIXED_TYPE:
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
	case DEMANGLE_COMPONENT_FUNCTION_PARAM:
	case DEMANGLE_COMPONENT_CHARACTER:
	case DEMANGLE_COMPONENT_NUMBER:
		break;
	default:
		count_parts(part->u.s_binary.left, budget);
		count_parts(part->u.s_binary.right, budget);
	}
}

// To expand a pack, the demangler first visits every part of its pattern. It prints nothing
// meanwhile, so collect() cannot stop it.
static bool has_endless_pack(const char *name, int options)
{
	AUTO_FREE void *parts = NULL;
	size_t budget = MAX_NAME_PARTS;

	if (strstr(name, "Dp") || strstr(name, "sp") || strstr(name, "sZ"))
		count_parts(cplus_demangle_v3_components(name, options, &parts), &budget);
	return budget == 0;
}

static int demangle_cxx(const char *name, int options, demangle_callbackref callback, void *context)
{
	return !has_endless_pack(name, options) &&
	       cplus_demangle_v3_callback(name, options, callback, context);
}

const char *demangle(struct arena *arena, const char *name)
{
	if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
		return NULL;

	// Rust first, since its older scheme is also valid C++.
	const char *plain = run(arena, rust_demangle_callback, name, 0);

	return plain ? plain : run(arena, demangle_cxx, name, CXX_OPTIONS);
}

const char *demangle_type(struct arena *arena, const char *name)
{
	return run(arena, demangle_cxx, name, CXX_OPTIONS | DMGL_PARAMS | DMGL_TYPES);
}

// Go's names have dots of their own, so only what compilers are known to add counts.
static const char *find_clone_suffix(const char *name)
{
	static const char *const words[] = { "cold",	 "part",       "isra", "constprop",
					     "lto_priv", "localalias", "llvm", "specialized",
					     "__uniq",	 "abi0" };

	for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
		// Rust's older scheme writes ".." for "::".
		if (dot == name || dot[-1] == '.')
			continue;
		if (dot[1] && strspn(dot, ".0123456789") == strlen(dot) && dot == strchr(name, '.'))
			return dot;
		for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
			size_t length = strlen(words[i]);

			if (strncmp(dot + 1, words[i], length) == 0 &&
			    (dot[1 + length] == '.' || dot[1 + length] == '\0'))
				return dot;
		}
	}
	return name + strlen(name);
}

struct symbol_name demangle_symbol(struct arena *arena, const char *symbol)
{
	// "name@plt" is not a version of the function, and Go has '@' in the paths of modules.
	size_t length = strcspn(symbol, "@");
	bool is_stub = strcmp(symbol + length, "@plt") == 0;
	bool is_versioned = length > 0 && !memchr(symbol, '/', length);
	char *name = arena_strndup(arena, symbol,
				   is_versioned ? length : strnlen(symbol, LIMIT_MANGLED_LENGTH));
	size_t stem = (size_t)(find_clone_suffix(name) - name);
	const char *clone = name[stem] ? arena_strdup(arena, name + stem) : "";

	name[stem] = '\0';

	const char *function = demangle(arena, name);

	if (!function) {
		name[MIN(stem, LIMIT_NAME_LENGTH)] = '\0';
		function = name;
	}
	if (is_stub)
		function = arena_printf(arena, "%s@plt", function);
	return (struct symbol_name){ function, clone };
}
