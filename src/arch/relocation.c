#include "arch/relocation.h"

#include <elf.h>

// RISC-V is left out: its linker shortens code, so even sizes take sums of several relocations.
static const struct relocation_kind kinds[] = {
	{ EM_X86_64, R_X86_64_64, 8, false },
	{ EM_X86_64, R_X86_64_32, 4, false },
	{ EM_X86_64, R_X86_64_PC64, 8, true },
	{ EM_X86_64, R_X86_64_PC32, 4, true },
	{ EM_386, R_386_32, 4, false },
	{ EM_386, R_386_PC32, 4, true },
	{ EM_AARCH64, R_AARCH64_ABS64, 8, false },
	{ EM_AARCH64, R_AARCH64_ABS32, 4, false },
	{ EM_AARCH64, R_AARCH64_PREL64, 8, true },
	{ EM_AARCH64, R_AARCH64_PREL32, 4, true },
	{ EM_ARM, R_ARM_ABS32, 4, false },
	{ EM_ARM, R_ARM_REL32, 4, true },
	{ EM_PPC64, R_PPC64_ADDR64, 8, false },
	{ EM_PPC64, R_PPC64_ADDR32, 4, false },
	{ EM_PPC64, R_PPC64_REL64, 8, true },
	{ EM_PPC64, R_PPC64_REL32, 4, true },
	{ EM_S390, R_390_64, 8, false },
	{ EM_S390, R_390_32, 4, false },
	{ EM_S390, R_390_PC64, 8, true },
	{ EM_S390, R_390_PC32, 4, true },
};

const struct relocation_kind *relocation_kind_find(uint16_t machine, uint64_t type)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (kinds[i].machine == machine && kinds[i].type == type)
			return &kinds[i];
	}
	return NULL;
}
