#include "insn_text.h"

#include <inttypes.h>
#include <stdio.h>

static void print_slot(FILE *out, const char *prefix, int slot)
{
	if (slot == REG_PC)
		fprintf(out, "%spc", prefix);
	else if (slot != REG_NONE)
		fprintf(out, "%sr%d", prefix, slot);
}

static void print_sum(FILE *out, int a, const char *sign, int b, unsigned shift, int64_t imm)
{
	print_slot(out, "", a);
	print_slot(out, a == REG_NONE ? "" : sign, b);
	if (shift)
		fprintf(out, "<<%u", shift);
	if (a == REG_NONE && b == REG_NONE)
		fprintf(out, "%#" PRIx64, imm);
	else if (imm)
		fprintf(out, "%+" PRId64, imm);
}

static void print_effect(FILE *out, const struct effect *effect)
{
	bool is_store = effect->kind == EFFECT_STORE;
	bool is_memory = is_store || effect->kind == EFFECT_LOAD;

	print_slot(out, "", effect->dst);
	fputs(effect->kind == EFFECT_COMPARE ? "compare " : is_store ? "" : "=", out);
	fputs(is_memory ? "[" : effect->kind == EFFECT_AND ? "and " : "", out);
	print_sum(out, effect->a, effect->kind == EFFECT_SUB ? "-" : "+",
		  is_store ? REG_NONE : effect->b, effect->shift, effect->imm);
	if (is_memory)
		fprintf(out, "]%u", effect->size);
	if (is_store)
		print_slot(out, "=", effect->b);
	fputs("; ", out);
}

char *insn_text(const struct insn *insn)
{
	static const char *const flows[] = { "", "branch", "jump", "call", "return", "trap" };
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (insn->skip_length)
		fprintf(out, "may skip %u; ", insn->skip_length);
	for (size_t i = 0; i < insn->effect_count; i++)
		print_effect(out, &insn->effects[i]);
	for (uint64_t left = insn->clobbered; left; left &= left - 1)
		fprintf(out, "r%d=?; ", __builtin_ctzll(left));
	for (const struct access *at = insn->accesses; at < insn->accesses + insn->access_count;
	     at++) {
		fputs(at->kind == ACCESS_WRITE ? "write " : "read ", out);
		print_sum(out, at->base, "+", at->index, at->shift, at->offset);
		fputs("; ", out);
	}
	if (insn->is_system_call)
		fprintf(out, "system call %u; ", insn->system_call_number);
	if (insn->target)
		fprintf(out, "%s %#" PRIx64 "; ", flows[insn->flow], insn->target);
	else if (insn->flow != FLOW_NEXT)
		fprintf(out, "%s; ", flows[insn->flow]);
	fputs(insn->is_padding ? "padding; " : "", out);
	fclose(out);
	text[size - MIN(size, 2)] = '\0';
	return text;
}
