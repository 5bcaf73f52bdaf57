#include "core/elf_records.h"

bool elf_has_magic(struct bytes start)
{
	return start.size >= SELFMAG && memcmp(start.data, ELFMAG, SELFMAG) == 0;
}

bool elf_header_parse(struct bytes start, struct elf_header *ret)
{
	if (start.size < EI_NIDENT || !elf_has_magic(start))
		return false;

	uint8_t class = start.data[EI_CLASS], order = start.data[EI_DATA];

	if ((class != ELFCLASS32 && class != ELFCLASS64) ||
	    (order != ELFDATA2LSB && order != ELFDATA2MSB))
		return false;

	struct elf_header header = { .format = { class == ELFCLASS64 ? 8 : 4,
						 order == ELFDATA2MSB } };
	struct cursor in = cursor_over(start, header.format);

	cursor_skip(&in, EI_NIDENT);
	header.type = cursor_u16(&in);
	header.machine = cursor_u16(&in);
	cursor_u32(&in); // e_version
	header.entry = cursor_word(&in);
	header.program_offset = cursor_word(&in);
	header.section_offset = cursor_word(&in);
	cursor_u32(&in); // e_flags
	cursor_u16(&in); // e_ehsize
	header.program_size = cursor_u16(&in);
	header.program_count = cursor_u16(&in);
	header.section_size = cursor_u16(&in);
	header.section_count = cursor_u16(&in);
	if (in.failed)
		return false;
	*ret = header;
	return true;
}

bool program_header_next(struct cursor *in, struct program_header *ret)
{
	bool is_wide = in->format.word_size == 8;

	if (cursor_left(in) < program_header_size(in->format))
		return false;
	ret->type = cursor_u32(in);
	if (is_wide)
		ret->flags = cursor_u32(in);
	ret->offset = cursor_word(in);
	ret->vaddr = cursor_word(in);
	cursor_word(in); // p_paddr
	ret->file_size = cursor_word(in);
	ret->memory_size = cursor_word(in);
	if (!is_wide)
		ret->flags = cursor_u32(in);
	ret->alignment = cursor_word(in);
	return true;
}

bool section_header_next(struct cursor *in, struct section_header *ret)
{
	cursor_skip(in, 8); // sh_name and sh_type
	ret->flags = cursor_word(in);
	ret->addr = cursor_word(in);
	cursor_word(in); // sh_offset
	ret->size = cursor_word(in);
	cursor_u32(in); // sh_link
	ret->info = cursor_u32(in);
	cursor_skip(in, 2 * in->format.word_size); // sh_addralign and sh_entsize
	return !in->failed;
}

// The last note's padding may be missing.
static void skip_padding(struct cursor *in, uint64_t alignment)
{
	size_t padding = -in->position & (alignment == 8 ? 7 : 3);

	cursor_skip(in, MIN(padding, cursor_left(in)));
}

bool elf_note_next(struct cursor *in, uint64_t alignment, struct elf_note *ret)
{
	uint32_t owner_size = cursor_u32(in);
	uint32_t body_size = cursor_u32(in);
	struct elf_note note = { .type = cursor_u32(in) };

	note.owner = cursor_take(in, owner_size);
	skip_padding(in, alignment);
	note.body = cursor_take(in, body_size);
	skip_padding(in, alignment);
	if (in->failed || (owner_size == 0 && body_size == 0))
		return false;
	*ret = note;
	return true;
}

bool elf_note_is_from(const struct elf_note *note, const char *owner)
{
	size_t length = strlen(owner);

	// Some writers leave the final zero out of the size.
	return note->owner.data &&
	       strnlen((const char *)note->owner.data, note->owner.size) == length &&
	       memcmp(note->owner.data, owner, length) == 0;
}
