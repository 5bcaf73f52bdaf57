// Compares code analysis with the unwind tables at every call site of one module of a core. The
// analysis never reads the tables, so this is what it would do if they were blank.
//
// usage: compare_rules CORE MODULE symbols|stripped EVERY_NTH_FUNCTION
// SYSROOT and EXECUTABLE in the environment are as corewalk's --sysroot and --exe.
// Prints a line for each call site that does not agree, then the counts.
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "unwind/analysis/analysis.h"
#include "unwind/analysis/code.h"

#define CALLS_PER_ANALYSIS 100

enum verdict {
	AGREES,
	DIFFERS,
	DIFFERS_IN_DOUBT, // the unwinder would have asked the stack for more evidence
	NO_ANSWER,
	VERDICT_COUNT,
};

static const char *const verdict_names[] = { "agrees", "differs", "differs-in-doubt", "no-answer" };

// Where a register is kept, as an offset from the CFA's base register.
static bool saved_offset(const struct rule *rule, const struct recovery *how, int64_t *ret)
{
	*ret = how->offset + (how->kind == RECOVER_AT_CFA ? rule->cfa.offset : 0);
	return how->kind == RECOVER_AT_CFA ||
	       (how->kind == RECOVER_AT_REGISTER && how->base == rule->cfa.base);
}

static bool restores_alike(const struct rule *table, const struct recovery *how,
			   const struct rule *found)
{
	int64_t expected, offset;

	if (!saved_offset(table, how, &expected))
		return true;
	for (const struct recovery *other = found->registers;
	     other < found->registers + found->count; other++) {
		// One that is lost, or still in its register, misleads nobody.
		if (other->slot == how->slot && saved_offset(found, other, &offset))
			return offset == expected;
	}
	return true;
}

static bool rules_agree(const struct arch *arch, const struct rule *table, const struct rule *found)
{
	int64_t expected, offset;

	// Code may also load its caller's sp from the stack.
	if ((found->cfa.kind == RECOVER_REGISTER_PLUS &&
	     found->cfa.offset != table->cfa.offset - arch->cfa_above_sp) ||
	    !saved_offset(table, &table->return_address, &expected) ||
	    !saved_offset(found, &found->return_address, &offset) || offset != expected)
		return false;
	for (size_t i = 0; i < table->count; i++) {
		if (!restores_alike(table, &table->registers[i], found))
			return false;
	}
	return true;
}

// Rules on different base registers can be compared only on a live stack, so those are passed over.
static const struct rule *comparable_rule(const struct finding *finding, const struct rule *table)
{
	for (size_t i = 0; i < finding->count; i++) {
		const struct recovery *cfa = &finding->rules[i]->cfa;
		const struct recovery *where = &finding->rules[i]->return_address;

		if (cfa->kind != RECOVER_EXPRESSION_VALUE && cfa->base == table->cfa.base &&
		    (cfa->kind == RECOVER_REGISTER_PLUS || where->kind == RECOVER_AT_REGISTER))
			return finding->rules[i];
	}
	return NULL;
}

// In the unwinder's order: the sure findings, then the doubtful ones.
static enum verdict judge(const struct arch *arch, struct analysis *analysis, struct point point,
			  const struct rule *table, size_t *ret_view)
{
	static const struct finding *(*const views[])(struct analysis *, struct point) = {
		analysis_from_symbol, analysis_forward, analysis_from_prologue,
		analysis_from_symbol, analysis_forward,
	};

	for (*ret_view = 0; *ret_view < ARRAY_SIZE(views); ++*ret_view) {
		const struct finding *finding = views[*ret_view](analysis, point);
		const struct rule *found = comparable_rule(finding, table);

		if (!found || (finding->is_doubtful && *ret_view < 2))
			continue;
		if (rules_agree(arch, table, found))
			return AGREES;
		return finding->is_doubtful ? DIFFERS_IN_DOUBT : DIFFERS;
	}
	return NO_ANSWER;
}

struct comparison {
	struct process *process;
	struct module *module;
	bool uses_symbols;
	uint64_t counts[VERDICT_COUNT];
};

static void compare_function(struct comparison *comparison, struct range function)
{
	struct analysis *analysis = NULL;
	const struct arch *arch = comparison->process->arch;
	uint8_t mode = arch->mode_bit; // distributions compile for Thumb
	uint64_t calls = 0, bias = comparison->module->bias;
	struct insn insn;

	for (uint64_t vaddr = function.start;
	     vaddr < function.end && code_decode(comparison->process, (vaddr + bias) | mode, &insn);
	     vaddr += insn.length) {
		const struct rule *table = insn.flow == FLOW_CALL
						   ? image_rule(comparison->module->image, vaddr)
						   : NULL;
		int64_t offset;
		size_t view;

		if (!table || table->cfa.kind != RECOVER_REGISTER_PLUS ||
		    !saved_offset(table, &table->return_address, &offset))
			continue;

		// An analysis has the budget of one core, which has far fewer call sites on its
		// stacks.
		if (calls++ % CALLS_PER_ANALYSIS == 0) {
			analysis_close(analysis);
			analysis = analysis_open(comparison->process, comparison->uses_symbols);
		}

		enum verdict verdict =
			judge(arch, analysis,
			      (struct point){ .pc = vaddr + insn.length + bias, .mode = mode },
			      table, &view);

		comparison->counts[verdict]++;
		if (verdict != AGREES)
			printf("%s %#" PRIx64 " function %#" PRIx64 " view %zu\n",
			       verdict_names[verdict], vaddr, function.start, view);
	}
	analysis_close(analysis);
}

static void compare_module(struct comparison *comparison, uint64_t stride)
{
	struct image *image = comparison->module->image;
	size_t count;
	const struct image_segment *segments = image_segments(image, &count);
	uint64_t seen = 0;

	for (const struct image_segment *segment = segments; segment < segments + count;
	     segment++) {
		for (uint64_t vaddr = segment->range.start;
		     segment->flags & PF_X && vaddr < segment->range.end; vaddr++) {
			struct range function;

			if (!image_table_entry_at(image, vaddr, &function))
				continue;
			if (seen++ % stride == 0)
				compare_function(comparison, function);
			vaddr = function.end - 1;
		}
	}
}

int main(int argc, char **argv)
{
	const struct host host = { 0 };
	const struct search_paths paths = { .sysroot = getenv("SYSROOT"),
					    .executable = getenv("EXECUTABLE") };
	struct warnings warnings = { 0 };
	struct error error = {
		"usage: compare_rules CORE MODULE symbols|stripped EVERY_NTH_FUNCTION"
	};
	struct core *core =
		argc == 5 ? core_open(open(argv[1], O_RDONLY), &host, &warnings, &error) : NULL;

	if (!core) {
		fprintf(stderr, "%s\n", error.message);
		return 2;
	}

	struct comparison comparison = {
		.process = process_open(core, image_store_open(&paths, NULL, &host),
					(struct bytes){ 0 }, &warnings),
		.uses_symbols = strcmp(argv[3], "symbols") == 0,
	};

	vec_for_each(module, &comparison.process->modules) {
		comparison.module = module;
		if (strstr(module->path, argv[2]) && module_image(comparison.process, module))
			compare_module(&comparison, MAX(strtoull(argv[4], NULL, 10), 1));
	}
	for (size_t i = 0; i < VERDICT_COUNT; i++)
		printf("total %s %" PRIu64 "\n", verdict_names[i], comparison.counts[i]);
	return 0;
}
