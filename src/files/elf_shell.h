// A libelf handle on sections that lie anywhere in memory, for libdw, which takes nothing else.
#pragma once

#include <libelf.h>

#include "base/cursor.h"

#define ELF_SHELL_SECTIONS 14

struct shell_section {
	const char *name;
	struct bytes bytes; // must outlive the shell
	uint64_t vaddr;
};

struct elf_shell *elf_shell_open(uint16_t machine, struct byte_format format,
				 const struct shell_section *sections, size_t count);
void elf_shell_close(struct elf_shell *shell);

Elf *elf_shell_handle(const struct elf_shell *shell);
