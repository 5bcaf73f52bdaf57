#include <elf.h>
#include <linux/audit.h>

#include "arch/x86.h"

// struct user_regs_struct
static const struct reg_field prstatus[] = {
	{ "r15", X86_64_R15 },	  { "r14", X86_64_R14 }, { "r13", X86_64_R13 },
	{ "r12", X86_64_R12 },	  { "rbp", X86_64_RBP }, { "rbx", X86_64_RBX },
	{ "r11", X86_64_R11 },	  { "r10", X86_64_R10 }, { "r9", X86_64_R9 },
	{ "r8", X86_64_R8 },	  { "rax", X86_64_RAX }, { "rcx", X86_64_RCX },
	{ "rdx", X86_64_RDX },	  { "rsi", X86_64_RSI }, { "rdi", X86_64_RDI },
	{ "orig_rax", REG_NONE }, { "rip", REG_PC },	 { NULL, REG_NONE },
	{ "eflags", REG_NONE },	  { "rsp", X86_64_RSP }, { NULL, REG_NONE },
	{ "fs_base", REG_NONE },  { NULL, REG_NONE },	 { NULL, REG_NONE },
	{ NULL, REG_NONE },	  { NULL, REG_NONE },	 { NULL, REG_NONE },
};

// struct sigcontext
static const struct reg_field sigcontext[] = {
	{ "r8", X86_64_R8 },   { "r9", X86_64_R9 },    { "r10", X86_64_R10 }, { "r11", X86_64_R11 },
	{ "r12", X86_64_R12 }, { "r13", X86_64_R13 },  { "r14", X86_64_R14 }, { "r15", X86_64_R15 },
	{ "rdi", X86_64_RDI }, { "rsi", X86_64_RSI },  { "rbp", X86_64_RBP }, { "rbx", X86_64_RBX },
	{ "rdx", X86_64_RDX }, { "rax", X86_64_RAX },  { "rcx", X86_64_RCX }, { "rsp", X86_64_RSP },
	{ "rip", REG_PC },     { "eflags", REG_NONE }, { NULL, REG_NONE },    { NULL, REG_NONE },
	{ NULL, REG_NONE },    { NULL, REG_NONE },     { NULL, REG_NONE },
};

// The handler has popped the return address, so sp is at the ucontext, and the siginfo follows.
static const struct signal_frame signal_frames[] = {
	// mov $SYS_rt_sigreturn, %rax; syscall
	{ CODE_BYTES("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"), REG_LAYOUT(sigcontext), 40, 304 },
	// The same through %eax.
	{ CODE_BYTES("\xb8\x0f\x00\x00\x00\x0f\x05"), REG_LAYOUT(sigcontext), 40, 304 },
};

const struct arch arch_x86_64 = {
	.name = "x86_64",
	.machine = EM_X86_64,
	.format = { .word_size = 8 },
	.prstatus = REG_LAYOUT(prstatus),
	.thread_pointer = "fs_base",
	.float_regs = { NT_FPREGSET, 17, 16, .offset = 160, .size = 16 },
	.long_double_digits = 64,
	.sp = X86_64_RSP,
	.fp = X86_64_RBP,
	.link = REG_NONE,
	.pc_column = 16,
	.argument = X86_64_RDI,
	.result = X86_64_RAX,
	.callee_saved = BIT(X86_64_RBX) | BIT(X86_64_RBP) | BIT(X86_64_R12) | BIT(X86_64_R13) |
			BIT(X86_64_R14) | BIT(X86_64_R15),
	.frame_record = { .caller_fp = 0, .return_address = 8, .end = 16, .ends_frame = true },
	.stack_alignment = 16,
	.insn_alignment = 1,
	.function_alignment = 16,
	.insn_max_length = 15,
	.signal_frames = signal_frames,
	.signal_frame_count = ARRAY_SIZE(signal_frames),
	.flags = "eflags",
	.fault_flag = BIT(16), // the resume flag
	.syscall = { "orig_rax",
		     { "rdi", "rsi", "rdx", "r10" },
		     AUDIT_ARCH_X86_64,
		     X86_64_RAX,
		     60 },
	.decode = x86_64_decode,
	.disassemble = x86_64_disassemble,
};
