// The ELFv2 ABI.
#include "arch/ppc64le.h"

#include <elf.h>
#include <linux/audit.h>

// struct pt_regs, in a note and in a signal frame.
static const struct reg_field registers[] = {
	{ "r0", 0 },
	{ "r1", 1 },
	{ "r2", 2 },
	{ "r3", 3 },
	{ "r4", 4 },
	{ "r5", 5 },
	{ "r6", 6 },
	{ "r7", 7 },
	{ "r8", 8 },
	{ "r9", 9 },
	{ "r10", 10 },
	{ "r11", 11 },
	{ "r12", 12 },
	{ "r13", 13 },
	{ "r14", 14 },
	{ "r15", 15 },
	{ "r16", 16 },
	{ "r17", 17 },
	{ "r18", 18 },
	{ "r19", 19 },
	{ "r20", 20 },
	{ "r21", 21 },
	{ "r22", 22 },
	{ "r23", 23 },
	{ "r24", 24 },
	{ "r25", 25 },
	{ "r26", 26 },
	{ "r27", 27 },
	{ "r28", 28 },
	{ "r29", 29 },
	{ "r30", 30 },
	{ "r31", 31 },
	{ "nip", REG_PC },
	{ "msr", REG_NONE },
	{ "orig_r3", REG_NONE },
	{ "ctr", PPC_CTR },
	{ "lr", PPC_LR },
	{ "xer", REG_NONE },
	{ "cr", REG_NONE },
	{ NULL, REG_NONE },
	{ "trap", REG_NONE },
	{ "dar", REG_NONE },
	{ "dsisr", REG_NONE },
};

static const struct signal_frame signal_frames[] = {
	// addi r1, r1, 128; li r0, SYS_rt_sigreturn; sc. The ucontext follows a dummy frame. The
	// siginfo's place is that since Linux 5.8, with transactional memory configured.
	{ CODE_BYTES("\x80\x00\x21\x38\xac\x00\x00\x38\x02\x00\x00\x44"), REG_LAYOUT(registers),
	  360, 3584 },
	// qemu's has no addi, and a longer dummy frame.
	{ CODE_BYTES("\xac\x00\x00\x38\x02\x00\x00\x44"), REG_LAYOUT(registers), 376, 1896 },
};

const struct arch arch_ppc64le = {
	.name = "ppc64le",
	.machine = EM_PPC64,
	.format = { .word_size = 8 },
	.prstatus = REG_LAYOUT(registers),
	.thread_pointer = "r13",
	.float_regs = { NT_FPREGSET, 32, 32, .offset = 0, .size = 8, .widens_floats = true },
	.sp = PPC_SP,
	.fp = PPC_FP,
	.link = PPC_LR,
	.extra_column = 65,
	.argument = 3,
	.result = 3,
	.callee_saved = BIT(32) - BIT(14), // r14 to r31
	.frame_record = { .return_address = 16, .ends_frame = true, .is_back_chain = true },
	.got_pointer = { PPC_TOC, 0x8000 },
	.stack_alignment = 16,
	.insn_alignment = 4,
	.function_alignment = 16,
	.insn_max_length = 8, // with a prefix
	.signal_frames = signal_frames,
	.signal_frame_count = ARRAY_SIZE(signal_frames),
	.syscall = { "r0", { "orig_r3", "r4", "r5", "r6" }, AUDIT_ARCH_PPC64LE, 0, 1 },
	.decode = ppc64le_decode,
};
