// An ELF file, mapped from disk or copied from a process.
#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include "base/cursor.h"

struct elf_file {
	const char *path; // where it was opened, as this machine names it; NULL if from memory
	int fd;		  // -1 if from memory
	struct stat status;
	struct bytes bytes;
	Elf *elf;
	uint16_t type, machine;
	struct byte_format format;
	struct bytes build_id;
};

// NULL if it is no ELF file. The first takes over `fd`, even then; the second copies the bytes.
struct elf_file *elf_file_open(int fd, const char *path);
struct elf_file *elf_file_from_memory(struct bytes bytes);
void elf_file_close(struct elf_file *file);

struct elf_section {
	GElf_Shdr header;
	struct bytes bytes; // as stored, so perhaps compressed
};

// False if the section is absent, has no contents, or does not lie inside the file.
bool elf_file_section(const struct elf_file *file, const char *name, struct elf_section *ret);
