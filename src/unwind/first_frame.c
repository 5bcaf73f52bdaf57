// Knows the first frame of a process or thread where no table marks it.
#include "core/elf_records.h"
#include "unwind/step.h"

// Start-up code is a few instructions around its call.
#define LONGEST_START_CODE 128
#define MOST_INSTRUCTIONS_TO_EXIT 8
#define MOST_INSTRUCTIONS_TO_CHILD_CALL 32

static bool is_start_code(struct unwinder *unwinder, uint64_t entry, struct point point)
{
	struct insn insn;
	uint64_t pc = point_code(point);

	if (pc - !point.is_exact - entry > LONGEST_START_CODE)
		return false;
	// It never returns, so whatever follows a return, a trap or padding is another function.
	for (uint64_t addr = entry; addr < pc; addr += insn.length) {
		if (!code_decode(unwinder->process, addr, &insn) || insn.flow == FLOW_RETURN ||
		    insn.flow == FLOW_TRAP)
			return false;
		if (insn.flow == FLOW_CALL && !insn.is_indirect &&
		    insn.target == addr + insn.length)
			return addr + insn.length == pc;
	}

	uint64_t named = analysis_entry(unwinder->analysis, point);
	struct symbol symbol;

	// The start-up code of glibc's loader has this label in its middle.
	if (process_symbol_at(unwinder->process, point.pc - !point.is_exact, &symbol) &&
	    strcmp(symbol.name, "_dl_start_user") == 0)
		return true;
	return named ? named == entry : !point.is_exact;
}

// Start-up code that jumps to libc, and does not call it, leaves no frame of its own.
static bool replaces_start_code(struct unwinder *unwinder, uint64_t entry, struct point point)
{
	struct insn insn = { .flow = FLOW_NEXT };
	uint64_t addr = entry;

	while (insn.flow == FLOW_NEXT && addr - entry < LONGEST_START_CODE &&
	       code_decode(unwinder->process, addr, &insn))
		addr += insn.length;
	return insn.flow == FLOW_JUMP && !insn.is_indirect && !point.is_exact &&
	       analysis_from_entry(unwinder->analysis, insn.target, point)->reach == REACH_FOUND;
}

static bool starts_process(struct unwinder *unwinder, struct point point)
{
	struct process *process = unwinder->process;
	struct elf_header loader;
	uint64_t entry, base;

	if (core_auxv(process->core, AT_ENTRY, &entry) &&
	    (is_start_code(unwinder, entry, point) || replaces_start_code(unwinder, entry, point)))
		return true;
	// The libraries' constructors run before that, from the dynamic loader's entry point.
	return core_auxv(process->core, AT_BASE, &base) &&
	       elf_header_parse(process_view(process, base), &loader) &&
	       is_start_code(unwinder, base + loader.entry, point);
}

// The child of clone() calls the thread's function, and then asks the kernel to end the thread.
static bool starts_thread(struct unwinder *unwinder, struct point point)
{
	const struct syscall_abi *abi = &unwinder->arch->syscall;
	struct terms terms = { .process = unwinder->process };
	struct machine machine;
	struct insn insn = { 0 };
	uint64_t addr = point_code(point);

	machine_init(&machine);
	for (size_t i = 0;
	     i < MOST_INSTRUCTIONS_TO_EXIT && code_decode(unwinder->process, addr, &insn) &&
	     insn.flow == FLOW_NEXT && !insn.is_system_call;
	     i++, addr += insn.length)
		machine_execute(&terms, &machine, &insn);
	vec_deinit(&terms.made);
	if (insn.system_call_number)
		machine.regs[abi->number_slot] = value_constant(insn.system_call_number);
	return !point.is_exact && insn.is_system_call &&
	       value_equal(machine.regs[abi->number_slot], value_constant(abi->exit_number));
}

// Boost, and glibc on i386, let a fiber return into the middle of the function that made it.
static bool starts_fiber(struct unwinder *unwinder, struct site *site)
{
	struct symbol symbol;

	return !site->point.is_exact && !site_call(&unwinder->sites, site) &&
	       process_symbol_at(unwinder->process, site_addr(site), &symbol) &&
	       (has_prefix(symbol.name, "makecontext") || has_prefix(symbol.name, "make_fcontext"));
}

enum proposal propose_first_frame(struct step *step, UNUSED struct position *ret)
{
	struct site *site = step->callee->site;

	if (!site->was_start_sought) {
		site->was_start_sought = true;
		site->is_start = starts_process(step->unwinder, site->point) ||
				 starts_thread(step->unwinder, site->point) ||
				 starts_fiber(step->unwinder, site);
	}
	return site->is_start ? PROPOSE_OUTERMOST : PROPOSE_NOTHING;
}

static bool returns_to_first_frame(struct unwinder *unwinder, uint64_t addr)
{
	uint64_t pc = arch_plain(unwinder->arch, addr);
	struct point point = { .pc = pc, .mode = (uint8_t)(addr - pc) };
	const struct rule *rule = site_at(&unwinder->sites, point)->rule;

	return rule ? rule->return_address.kind == RECOVER_UNDEFINED
		    : starts_thread(unwinder, point);
}

// Whether some way through the next few instructions leads to the call of a thread's function.
static bool leads_to_thread(struct unwinder *unwinder, uint64_t addr, unsigned *left)
{
	struct insn insn;

	for (; *left && code_decode(unwinder->process, addr, &insn); addr += insn.length) {
		--*left;
		if (insn.flow == FLOW_CALL)
			return insn.is_indirect &&
			       returns_to_first_frame(unwinder, addr + insn.length);
		if (insn.flow == FLOW_BRANCH && leads_to_thread(unwinder, insn.target, left))
			return true;
		if (insn.is_system_call || (insn.flow != FLOW_NEXT && insn.flow != FLOW_BRANCH))
			break;
	}
	return false;
}

// A thread that has not yet run stands in the clone() of its maker, but on an empty stack.
enum proposal propose_new_thread(struct step *step, UNUSED struct position *ret)
{
	const struct position *callee = step->callee;
	unsigned left = MOST_INSTRUCTIONS_TO_CHILD_CALL;
	uint64_t result;
	bool is_new = callee->frame.trust == TRUST_CONTEXT &&
		      regs_get(&callee->regs, step->unwinder->arch->result, &result) &&
		      result == 0 &&
		      leads_to_thread(step->unwinder, point_code(callee->site->point), &left);

	return is_new ? PROPOSE_OUTERMOST : PROPOSE_NOTHING;
}
