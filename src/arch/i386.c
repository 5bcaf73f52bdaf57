#include <elf.h>
#include <linux/audit.h>

#include "arch/x86.h"

// struct user_regs_struct
static const struct reg_field prstatus[] = {
	{ "ebx", I386_EBX }, { "ecx", I386_ECX }, { "edx", I386_EDX },	  { "esi", I386_ESI },
	{ "edi", I386_EDI }, { "ebp", I386_EBP }, { "eax", I386_EAX },	  { NULL, REG_NONE },
	{ NULL, REG_NONE },  { NULL, REG_NONE },  { NULL, REG_NONE },	  { "orig_eax", REG_NONE },
	{ "eip", REG_PC },   { NULL, REG_NONE },  { "eflags", REG_NONE }, { "esp", I386_ESP },
	{ NULL, REG_NONE },
};

// struct sigcontext, after its four segment registers.
static const struct reg_field sigcontext[] = {
	{ "edi", I386_EDI },	{ "esi", I386_ESI }, { "ebp", I386_EBP }, { "esp", I386_ESP },
	{ "ebx", I386_EBX },	{ "edx", I386_EDX }, { "ecx", I386_ECX }, { "eax", I386_EAX },
	{ NULL, REG_NONE },	{ NULL, REG_NONE },  { "eip", REG_PC },	  { NULL, REG_NONE },
	{ "eflags", REG_NONE }, { NULL, REG_NONE },  { NULL, REG_NONE },  { NULL, REG_NONE },
	{ NULL, REG_NONE },	{ NULL, REG_NONE },
};

static const struct signal_frame signal_frames[] = {
	// pop %eax; mov $SYS_sigreturn, %eax; int $0x80. The context follows the signal number.
	{ CODE_BYTES("\x58\xb8\x77\x00\x00\x00\xcd\x80"), REG_LAYOUT(sigcontext), 20, -1 },
	// mov $SYS_rt_sigreturn, %eax; int $0x80. Three arguments, the siginfo, then the ucontext.
	{ CODE_BYTES("\xb8\xad\x00\x00\x00\xcd\x80"), REG_LAYOUT(sigcontext), 176, 12 },
};

const struct arch arch_i386 = {
	.name = "i386",
	.machine = EM_386,
	.format = { .word_size = 4 },
	.prstatus = REG_LAYOUT(prstatus),
	.thread_pointer_note = NT_386_TLS,
	.thread_pointer_offset = 4, // base_addr of the first struct user_desc
	.float_regs = { NT_PRXFPREG, 21, 8, .offset = 160, .size = 16 },
	.long_double_digits = 64,
	.sp = I386_ESP,
	.fp = I386_EBP,
	.link = REG_NONE,
	.pc_column = 8,
	.argument = REG_NONE,
	.result = I386_EAX,
	.callee_saved = BIT(I386_EBX) | BIT(I386_EBP) | BIT(I386_ESI) | BIT(I386_EDI),
	.frame_record = { .caller_fp = 0, .return_address = 4, .end = 8, .ends_frame = true },
	.stack_alignment = 16,
	.insn_alignment = 1,
	.function_alignment = 16,
	.insn_max_length = 15,
	.signal_frames = signal_frames,
	.signal_frame_count = ARRAY_SIZE(signal_frames),
	.flags = "eflags",
	.fault_flag = BIT(16), // the resume flag
	.syscall = { "orig_eax", { "ebx", "ecx", "edx", "esi" }, AUDIT_ARCH_I386, I386_EAX, 1 },
	.decode = i386_decode,
	.disassemble = i386_disassemble,
};
