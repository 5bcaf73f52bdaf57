#include "image/go.h"

#include "arch/go_abi.h"
#include "image/go_table.h"
#include "image/private.h"

struct image_go {
	bool is_present;
	struct go_table table;
};

static const struct {
	const char *name;
	enum go_role role;
} roles[] = {
	{ "runtime.goexit", GO_OUTERMOST },
	{ "runtime.mstart", GO_OUTERMOST },
	{ "runtime.rt0_go", GO_OUTERMOST },
	{ "runtime.mcall", GO_OUTERMOST }, // it never returns to the goroutine
	{ "runtime.sigpanic", GO_INJECTED },
	{ "runtime.asyncPreempt", GO_INJECTED },
	{ "runtime.systemstack", GO_SWITCHES_STACK },
	{ "runtime.morestack", GO_SWITCHES_STACK },
	{ "runtime.asmcgocall", GO_SWITCHES_STACK },
	{ "runtime.sigreturn", GO_UNDESCRIBED },
	{ "runtime.sigreturn__sigaction", GO_UNDESCRIBED },
	// It moves sp, but so that its frame on the goroutine's stack is a regular one.
	{ "runtime.cgocallback", GO_ORDINARY },
};

static bool has_table(struct image *image)
{
	if (!image->go) {
		image->go = ARENA_NEW(&image->arena, struct image_go);
		image->go->is_present = go_table_open(image, &image->go->table);
	}
	return image->go->is_present;
}

static bool find_function(struct image *image, uint64_t vaddr, struct go_function *ret)
{
	return has_table(image) && go_table_function_at(&image->go->table, vaddr, ret);
}

bool image_is_all_go(struct image *image)
{
	struct elf_section section;

	// Only C code brings that section.
	return has_table(image) && !elf_file_section(image->binary, ".eh_frame", &section);
}

bool image_go_function_at(struct image *image, uint64_t vaddr, struct symbol *ret)
{
	struct go_function function;

	if (!find_function(image, vaddr, &function))
		return false;
	*ret = function.symbol;
	return true;
}

static struct source_level level_at(const struct go_table *table,
				    const struct go_function *function, const char *name,
				    uint64_t vaddr)
{
	int32_t line = go_table_value(table, function, GO_LINE, vaddr);

	return (struct source_level){
		.function = name,
		.file = go_table_file(table, function, vaddr),
		.line = (unsigned)MAX(line, 0),
	};
}

size_t image_go_locate(struct image *image, uint64_t vaddr, struct source_level *levels,
		       size_t capacity)
{
	struct go_function function;

	if (!capacity || !find_function(image, vaddr, &function))
		return 0;

	const struct go_table *table = &image->go->table;

	for (size_t depth = 0; depth < capacity; depth++) {
		int32_t index = go_table_value(table, &function, GO_INLINE_INDEX, vaddr);
		uint64_t call = 0;
		const char *name =
			index < 0 ? function.symbol.name
				  : go_table_inlined(table, &function, (uint32_t)index, &call);

		if (!name)
			break;
		levels[depth] = level_at(table, &function, name, vaddr);
		if (index < 0)
			return depth + 1;
		vaddr = call;
	}
	// The line would be that of an inlined function which cannot be named.
	levels[0] = (struct source_level){ .function = function.symbol.name };
	return 1;
}

static enum go_role role_of(const struct arch *arch, const struct go_function *function)
{
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++) {
		if (strcmp(roles[i].name, function->symbol.name) == 0)
			return roles[i].role;
	}
	if (function->writes_sp || go_misstates_frame(arch, function->symbol.name))
		return GO_UNDESCRIBED;
	return GO_ORDINARY;
}

enum go_role image_go_role(struct image *image, uint64_t vaddr)
{
	struct go_function function;

	return find_function(image, vaddr, &function) ? role_of(image->arch, &function)
						      : GO_ORDINARY;
}

// Where there is a link register, Go saves it at the bottom of any frame that it makes.
static struct recovery return_address_of(const struct arch *arch, int32_t frame_size)
{
	if (arch->link == REG_NONE)
		return (struct recovery){ RECOVER_AT_CFA, .offset = -arch->format.word_size };
	if (frame_size == 0)
		return (struct recovery){ RECOVER_REGISTER_PLUS, .base = (int8_t)arch->link };
	return (struct recovery){ RECOVER_AT_CFA, .offset = -frame_size };
}

const struct rule *image_go_rule(struct image *image, uint64_t vaddr)
{
	const struct arch *arch = image->arch;
	struct go_function function;

	if (!find_function(image, vaddr, &function))
		return NULL;

	enum go_role role = role_of(arch, &function);

	if (role == GO_SWITCHES_STACK || role == GO_UNDESCRIBED)
		return NULL;

	int32_t frame_size = go_table_value(&image->go->table, &function, GO_SP_DELTA, vaddr);
	int64_t pushed = arch->link == REG_NONE ? arch->format.word_size : 0;
	struct rule head = {
		.cfa = { RECOVER_REGISTER_PLUS, .base = (int8_t)arch->sp,
			 .offset = frame_size + pushed },
	};
	struct recovery lost[REG_SLOTS];

	if (role != GO_OUTERMOST)
		head.return_address = return_address_of(arch, frame_size);
	// Go's functions keep no register for their callers.
	for (int slot = 0; slot < REG_SLOTS; slot++) {
		if (arch->callee_saved & BIT(slot))
			lost[head.count++] =
				(struct recovery){ RECOVER_UNDEFINED, .slot = (int8_t)slot };
	}
	return rule_copy(&head, lost, &image->arena);
}
