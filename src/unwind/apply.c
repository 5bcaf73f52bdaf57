#include "unwind/apply.h"

#include "unwind/expression.h"

static bool is_stored(const struct recovery *how)
{
	return how->kind == RECOVER_AT_CFA || how->kind == RECOVER_AT_REGISTER ||
	       how->kind == RECOVER_AT_EXPRESSION;
}

// The value itself, or its address if it is stored.
static bool compute(const struct expression_scope *scope, const struct recovery *how, uint64_t *ret)
{
	uint64_t base;

	switch (how->kind) {
	case RECOVER_AT_CFA:
	case RECOVER_CFA_PLUS:
		if (!scope->cfa)
			return false;
		base = *scope->cfa;
		break;
	case RECOVER_REGISTER_PLUS:
	case RECOVER_AT_REGISTER:
		if (!regs_get(scope->regs, how->base, &base))
			return false;
		break;
	case RECOVER_AT_EXPRESSION:
	case RECOVER_EXPRESSION_VALUE:
		return expression_evaluate(scope, how->ops, how->op_count, ret);
	default:
		return false;
	}
	*ret = arch_wrap(scope->process->arch, base + (uint64_t)how->offset);
	return true;
}

static bool recover(const struct expression_scope *scope, const struct recovery *how, uint64_t *ret)
{
	uint64_t value;

	if (!compute(scope, how, &value))
		return false;
	if (is_stored(how))
		return process_read_word(scope->process, value, ret);
	*ret = value;
	return true;
}

bool rule_cfa(struct process *process, const struct rule *rule, const struct regs *regs,
	      uint64_t *ret)
{
	return recover(&(struct expression_scope){ .process = process, .regs = regs }, &rule->cfa,
		       ret);
}

static bool is_missing(const struct expression_scope *scope, const struct recovery *how)
{
	uint64_t addr;

	return is_stored(how) && compute(scope, how, &addr) &&
	       process_protection(scope->process, addr) > 0;
}

enum applied rule_apply(struct process *process, const struct rule *rule, const struct regs *regs,
			struct regs *ret)
{
	uint64_t cfa, pc;
	const struct expression_scope scope = { .process = process, .regs = regs, .cfa = &cfa };

	if (rule->return_address.kind == RECOVER_UNDEFINED)
		return APPLY_OUTERMOST;
	if (!rule_cfa(process, rule, regs, &cfa))
		return APPLY_FAILED;
	if (!recover(&scope, &rule->return_address, &pc))
		return is_missing(&scope, &rule->return_address) ? APPLY_MEMORY_MISSING
								 : APPLY_FAILED;

	*ret = *regs;
	arch_jump(process->arch, pc & process->core->code_mask, ret);
	ret->known &= process->arch->callee_saved;
	regs_set(ret, process->arch->sp, cfa);
	for (const struct recovery *how = rule->registers; how < rule->registers + rule->count;
	     how++) {
		if (recover(&scope, how, &ret->value[how->slot]))
			ret->known |= BIT(how->slot);
		else
			ret->known &= ~BIT(how->slot);
	}
	return APPLIED;
}
