// The decoders and code analysis. An input is an architecture, an offset for the pc, and code.
#include "bare_process.h"
#include "fuzz.h"
#include "report/cause/fault.h"
#include "unwind/analysis/analysis.h"
#include "unwind/apply.h"

static void apply_finding(struct bare_process *bare, const struct finding *finding)
{
	struct regs caller;

	for (size_t i = 0; i < finding->count; i++)
		rule_apply(bare->process, finding->rules[i], &bare->regs, &caller);
}

static void analyze_at_pc(struct bare_process *bare)
{
	struct analysis *analysis = analysis_open(bare->process, false);
	struct point point = { bare->regs.pc, true };

	apply_finding(bare, analysis_forward(analysis, point));
	apply_finding(bare, analysis_from_entry(analysis, BARE_CODE_ADDR, point));
	apply_finding(bare, analysis_from_prologue(analysis, point));
	analysis_close(analysis);
}

static void unwind_from_pc(struct bare_process *bare)
{
	struct unwinder *unwinder = unwinder_open(bare->process);
	struct stack stack = { 0 };

	unwind_thread(unwinder, &(struct core_thread){ .regs = bare->regs }, false, &stack);
	CHECK(stack.frames.count >= 1);
	stack_deinit(&stack);
	unwinder_close(unwinder);
}

static void run(struct bytes input)
{
	struct cursor in = cursor_over(input, (struct byte_format){ 0 });
	const struct arch *arch = take_arch(&in);
	uint16_t offset = cursor_u16(&in);
	struct bytes code = cursor_take(&in, cursor_left(&in));
	struct bare_process bare;
	struct fault fault = { 0 };
	char text[128];

	if (!arch || !code.size)
		return;
	bare_process_init(&bare, arch, code);
	bare.regs.pc = BARE_CODE_ADDR + offset % code.size;
	if (arch->disassemble && arch->disassemble(code, BARE_CODE_ADDR, text, sizeof(text)))
		touch_text(text);
	fault_examine(bare.process, &bare.regs, NULL, &fault);
	// The unwinder runs many searches, so most inputs get only three.
	if (offset >> 14 == 3)
		unwind_from_pc(&bare);
	else
		analyze_at_pc(&bare);
	bare_process_deinit(&bare);
}

const struct target target_code = { "code", run };
