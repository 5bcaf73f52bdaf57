// The EABI.
#include "arch/arm.h"

#include <elf.h>
#include <linux/audit.h>

#define CPSR_THUMB BIT(5)

// struct sigcontext, after its first three words. pr_reg has orig_r0 in place of the last one.
static const struct reg_field sigcontext[] = {
	{ "r0", 0 },	  { "r1", 1 },		{ "r2", 2 },
	{ "r3", 3 },	  { "r4", 4 },		{ "r5", 5 },
	{ "r6", 6 },	  { "r7", 7 },		{ "r8", 8 },
	{ "r9", 9 },	  { "r10", 10 },	{ "r11", ARM_FP },
	{ "r12", 12 },	  { "sp", ARM_SP },	{ "lr", ARM_LR },
	{ "pc", REG_PC }, { "cpsr", REG_MODE }, { "fault_address", REG_NONE },
};

// sp is at the ucontext, or at the siginfo that precedes it.
// clang-format off
#define SAVED_REGISTERS { sigcontext, ARRAY_SIZE(sigcontext), CPSR_THUMB }
#define PLAIN_FRAME(code) { CODE_BYTES(code), SAVED_REGISTERS, 32, -1 }
#define SIGINFO_FRAME(code) { CODE_BYTES(code), SAVED_REGISTERS, 160, 0 }
// clang-format on

// mov r7, #SYS_sigreturn or #SYS_rt_sigreturn; svc.
static const struct signal_frame signal_frames[] = {
	PLAIN_FRAME("\x77\x70\xa0\xe3\x00\x00\x00\xef"),
	SIGINFO_FRAME("\xad\x70\xa0\xe3\x00\x00\x00\xef"),
	// The kernel's own, which serves the old ABI too.
	PLAIN_FRAME("\x77\x70\xa0\xe3\x77\x00\x90\xef"),
	SIGINFO_FRAME("\xad\x70\xa0\xe3\xad\x00\x90\xef"),
	// Thumb, with a short or a long mov.
	PLAIN_FRAME("\x77\x27\x00\xdf"),
	SIGINFO_FRAME("\xad\x27\x00\xdf"),
	PLAIN_FRAME("\x4f\xf0\x77\x07\x00\xdf"),
	SIGINFO_FRAME("\x4f\xf0\xad\x07\x00\xdf"),
};

static bool decode(struct bytes code, uint64_t addr, struct insn *ret)
{
	return addr & 1 ? thumb_decode(code, addr - 1, ret) : a32_decode(code, addr, ret);
}

const struct arch arch_arm = {
	.name = "arm",
	.machine = EM_ARM,
	.format = { .word_size = 4 },
	.prstatus = { sigcontext, ARRAY_SIZE(sigcontext) - 1, CPSR_THUMB },
	.float_regs = { NT_ARM_VFP, 64, 32, .offset = 0, .size = 4 },
	.long_double_digits = 53,
	.sp = ARM_SP,
	.fp = ARM_FP,
	.other_fp = 7, // in Thumb code
	.link = ARM_LR,
	.pc_column = ARM_PC,
	.argument = 0,
	.result = 0,
	.callee_saved = BIT(12) - BIT(4), // r4 to r11
	.mode_bit = 1,
	.unwind_index = PT_ARM_EXIDX,
	// gcc's in A32 code. The ABI prescribes none, and gcc's Thumb code has no chain.
	.frame_record = { .caller_fp = -4, .return_address = 0, .end = 4, .ends_frame = true },
	.stack_alignment = 8,
	.insn_alignment = 2,
	.function_alignment = 4,
	.insn_max_length = 8, // mov lr, pc and the jump after it count as one
	.signal_frames = signal_frames,
	.signal_frame_count = ARRAY_SIZE(signal_frames),
	.syscall = { "r7", { "r0", "r1", "r2", "r3" }, AUDIT_ARCH_ARM, 7, 1 },
	.decode = decode,
};
