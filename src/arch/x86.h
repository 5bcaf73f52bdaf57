// x86-64 and i386, which share an instruction decoder.
#pragma once

#include "arch/arch.h"

// clang-format off
enum {
	X86_64_RAX, X86_64_RDX, X86_64_RCX, X86_64_RBX, X86_64_RSI, X86_64_RDI, X86_64_RBP, X86_64_RSP,
	X86_64_R8, X86_64_R9, X86_64_R10, X86_64_R11, X86_64_R12, X86_64_R13, X86_64_R14, X86_64_R15,
};
enum { I386_EAX, I386_ECX, I386_EDX, I386_EBX, I386_ESP, I386_EBP, I386_ESI, I386_EDI };
// clang-format on

extern const struct arch arch_x86_64, arch_i386;

bool x86_64_decode(struct bytes code, uint64_t addr, struct insn *ret);
bool x86_64_disassemble(struct bytes code, uint64_t addr, char *text, size_t size);
bool i386_decode(struct bytes code, uint64_t addr, struct insn *ret);
bool i386_disassemble(struct bytes code, uint64_t addr, char *text, size_t size);
