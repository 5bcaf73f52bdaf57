// ELF headers and notes of either class and byte order, parsed from bytes that may be only a part
// of their file. libelf wants the whole.
#pragma once

#include <elf.h>

#include "base/cursor.h"

struct elf_header {
	struct byte_format format;
	uint16_t type, machine;
	uint64_t entry;
	uint64_t program_offset, section_offset;
	uint16_t program_size, program_count; // the size of one
	uint16_t section_size, section_count;
};

struct program_header {
	uint32_t type, flags;
	uint64_t offset, vaddr, file_size, memory_size, alignment;
};

struct section_header {
	uint64_t flags, addr, size;
	uint32_t info;
};

struct elf_note {
	struct bytes owner;
	uint32_t type;
	struct bytes body;
};

bool elf_has_magic(struct bytes start);
bool elf_header_parse(struct bytes start, struct elf_header *ret);

// What `program_size` must be.
static inline size_t program_header_size(struct byte_format format)
{
	return format.word_size == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
}

// Each reads the next record, and is false if there is no whole one.
bool program_header_next(struct cursor *in, struct program_header *ret);
bool section_header_next(struct cursor *in, struct section_header *ret);
bool elf_note_next(struct cursor *in, uint64_t alignment, struct elf_note *ret);

bool elf_note_is_from(const struct elf_note *note, const char *owner);
