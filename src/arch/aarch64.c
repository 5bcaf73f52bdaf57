#include "arch/aarch64.h"

#include <elf.h>
#include <linux/audit.h>

// struct sigcontext. Without its first word it is also struct user_pt_regs.
static const struct reg_field sigcontext[] = {
	{ "fault_address", REG_NONE },
	{ "x0", 0 },
	{ "x1", 1 },
	{ "x2", 2 },
	{ "x3", 3 },
	{ "x4", 4 },
	{ "x5", 5 },
	{ "x6", 6 },
	{ "x7", 7 },
	{ "x8", 8 },
	{ "x9", 9 },
	{ "x10", 10 },
	{ "x11", 11 },
	{ "x12", 12 },
	{ "x13", 13 },
	{ "x14", 14 },
	{ "x15", 15 },
	{ "x16", 16 },
	{ "x17", 17 },
	{ "x18", 18 },
	{ "x19", 19 },
	{ "x20", 20 },
	{ "x21", 21 },
	{ "x22", 22 },
	{ "x23", 23 },
	{ "x24", 24 },
	{ "x25", 25 },
	{ "x26", 26 },
	{ "x27", 27 },
	{ "x28", 28 },
	{ "x29", AARCH64_FP },
	{ "x30", AARCH64_LR },
	{ "sp", AARCH64_SP },
	{ "pc", REG_PC },
	{ "pstate", REG_NONE },
};

// mov x8, #SYS_rt_sigreturn; svc #0. sp is at the siginfo, and the ucontext follows.
static const struct signal_frame signal_frames[] = {
	{ CODE_BYTES("\x68\x11\x80\xd2\x01\x00\x00\xd4"), REG_LAYOUT(sigcontext), 304, 0 },
};

const struct arch arch_aarch64 = {
	.name = "aarch64",
	.machine = EM_AARCH64,
	.format = { .word_size = 8 },
	.prstatus = { sigcontext + 1, ARRAY_SIZE(sigcontext) - 1, 0 },
	.thread_pointer_note = NT_ARM_TLS,
	.float_regs = { NT_FPREGSET, 64, 32, .offset = 0, .size = 16 },
	.long_double_digits = 113,
	.sp = AARCH64_SP,
	.fp = AARCH64_FP,
	.link = AARCH64_LR,
	.argument = 0,
	.result = 0,
	.callee_saved = BIT(AARCH64_LR) - BIT(19), // x19 to x29
	.signs_pointers = true,
	// gcc puts the record below the function's locals.
	.frame_record = { .caller_fp = 0, .return_address = 8, .end = 16, .ends_frame = false },
	.stack_alignment = 16,
	.insn_alignment = 4,
	.function_alignment = 16,
	.insn_max_length = 4,
	.signal_frames = signal_frames,
	.signal_frame_count = ARRAY_SIZE(signal_frames),
	.syscall = { "x8", { "x0", "x1", "x2", "x3" }, AUDIT_ARCH_AARCH64, 8, 93 },
	.decode = aarch64_decode,
};
