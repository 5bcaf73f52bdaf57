#include "arch/riscv64.h"

#include <elf.h>
#include <linux/audit.h>

// struct user_regs_struct, with which struct sigcontext starts too.
static const struct reg_field registers[] = {
	{ "pc", REG_PC }, { "ra", 1 },	{ "sp", 2 },   { "gp", 3 },   { "tp", 4 },  { "t0", 5 },
	{ "t1", 6 },	  { "t2", 7 },	{ "s0", 8 },   { "s1", 9 },   { "a0", 10 }, { "a1", 11 },
	{ "a2", 12 },	  { "a3", 13 }, { "a4", 14 },  { "a5", 15 },  { "a6", 16 }, { "a7", 17 },
	{ "s2", 18 },	  { "s3", 19 }, { "s4", 20 },  { "s5", 21 },  { "s6", 22 }, { "s7", 23 },
	{ "s8", 24 },	  { "s9", 25 }, { "s10", 26 }, { "s11", 27 }, { "t3", 28 }, { "t4", 29 },
	{ "t5", 30 },	  { "t6", 31 },
};

// li a7, SYS_rt_sigreturn; ecall. sp is at the siginfo, and the ucontext follows.
static const struct signal_frame signal_frames[] = {
	{ CODE_BYTES("\x93\x08\xb0\x08\x73\x00\x00\x00"), REG_LAYOUT(registers), 304, 0 },
};

const struct arch arch_riscv64 = {
	.name = "riscv64",
	.machine = EM_RISCV,
	.format = { .word_size = 8 },
	.prstatus = REG_LAYOUT(registers),
	.thread_pointer = "tp",
	.float_regs = { NT_FPREGSET, 32, 32, .offset = 0, .size = 8 },
	.long_double_digits = 113,
	.sp = RISCV_SP,
	.fp = RISCV_FP,
	.link = RISCV_RA,
	.argument = RISCV_A0,
	.result = RISCV_A0,
	.callee_saved = BIT(8) | BIT(9) | (BIT(28) - BIT(18)), // s0 to s11
	// The frame pointer is the caller's sp.
	.frame_record = { .caller_fp = -16, .return_address = -8, .end = 0, .ends_frame = true },
	.stack_alignment = 16,
	.insn_alignment = 2,
	.function_alignment = 4,
	.insn_max_length = 8, // auipc and jalr count as one
	.signal_frames = signal_frames,
	.signal_frame_count = ARRAY_SIZE(signal_frames),
	.syscall = { "a7", { "a0", "a1", "a2", "a3" }, AUDIT_ARCH_RISCV64, RISCV_A7, 93 },
	.decode = riscv64_decode,
};
