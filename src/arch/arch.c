#include "arch/arch.h"

#include <elf.h>

#include "arch/aarch64.h"
#include "arch/arm.h"
#include "arch/ppc64le.h"
#include "arch/riscv64.h"
#include "arch/s390x.h"
#include "arch/x86.h"

static const struct arch *const supported[] = {
	&arch_x86_64,  &arch_i386,    &arch_aarch64, &arch_arm,
	&arch_riscv64, &arch_ppc64le, &arch_s390x,
};

// By word size and byte order: 32-bit little- and big-endian, then 64-bit.
static const struct {
	uint16_t machine;
	const char *names[4];
} machine_names[] = {
	{ EM_386, { "i386" } },
	{ EM_X86_64, { "x32", NULL, "x86_64" } },
	{ EM_AARCH64, { "aarch64_ilp32", NULL, "aarch64", "aarch64_be" } },
	{ EM_ARM, { "arm", "armeb" } },
	{ EM_RISCV, { "riscv32", NULL, "riscv64" } },
	{ EM_PPC, { "ppcle", "ppc" } },
	{ EM_PPC64, { NULL, NULL, "ppc64le", "ppc64" } },
	{ EM_S390, { NULL, "s390", NULL, "s390x" } },
	{ EM_MIPS, { "mipsel", "mips", "mips64el", "mips64" } },
	{ EM_SPARC, { NULL, "sparc" } },
	{ EM_SPARC32PLUS, { NULL, "sparc" } },
	{ EM_SPARCV9, { NULL, NULL, NULL, "sparc64" } },
	{ EM_LOONGARCH, { "loongarch32", NULL, "loongarch64" } },
	{ EM_68K, { NULL, "m68k" } },
	{ EM_ALPHA, { NULL, NULL, "alpha" } },
	{ EM_IA_64, { NULL, NULL, "ia64" } },
	{ EM_PARISC, { NULL, "hppa", NULL, "hppa64" } },
	{ EM_SH, { "sh", "sheb" } },
	{ EM_XTENSA, { "xtensa", "xtensaeb" } },
	{ EM_CSKY, { "csky" } },
	{ EM_ARCV2, { "arc", "arceb" } },
	{ EM_MICROBLAZE, { "microblazeel", "microblaze" } },
	{ EM_OPENRISC, { NULL, "or1k" } },
};

const struct arch *arch_find(uint16_t machine, struct byte_format format)
{
	for (size_t i = 0; i < ARRAY_SIZE(supported); i++) {
		const struct arch *arch = supported[i];

		if (arch->machine == machine && arch->format.word_size == format.word_size &&
		    arch->format.big_endian == format.big_endian)
			return arch;
	}
	return NULL;
}

const char *arch_machine_name(uint16_t machine, struct byte_format format)
{
	for (size_t i = 0; i < ARRAY_SIZE(machine_names); i++) {
		if (machine_names[i].machine == machine)
			return machine_names[i]
				.names[2 * (format.word_size == 8) + format.big_endian];
	}
	return NULL;
}

int arch_slot(const struct arch *arch, uint64_t column)
{
	if (column < REG_EXTRA)
		return (int)column;
	return column == arch->extra_column ? REG_EXTRA : REG_NONE;
}

const char *arch_slot_name(const struct arch *arch, int slot)
{
	for (size_t i = 0; i < arch->prstatus.count && slot != REG_NONE; i++) {
		if (arch->prstatus.fields[i].slot == slot)
			return arch->prstatus.fields[i].name;
	}
	return NULL;
}

bool arch_read_regs(const struct reg_layout *layout, struct cursor *in, struct regs *ret)
{
	struct regs regs = { 0 };

	for (size_t i = 0; i < layout->count; i++) {
		uint64_t value = cursor_word(in);
		int slot = layout->fields[i].slot;

		if (slot == REG_PC)
			regs.pc = value;
		else if (slot == REG_MODE)
			regs.mode = (value & layout->mode_flag) != 0;
		else if (slot != REG_NONE)
			regs_set(&regs, slot, value);
	}
	if (!in->failed)
		*ret = regs;
	return !in->failed;
}

bool arch_named_register(const struct arch *arch, struct bytes pr_reg, const char *name,
			 uint64_t *ret)
{
	struct cursor in = cursor_over(pr_reg, arch->format);

	for (size_t i = 0; i < arch->prstatus.count; i++) {
		uint64_t value = cursor_word(&in);
		const char *field = arch->prstatus.fields[i].name;

		if (!in.failed && field && strcmp(field, name) == 0) {
			*ret = value;
			return true;
		}
	}
	return false;
}
