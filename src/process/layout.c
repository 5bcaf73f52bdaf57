#include "process/layout.h"

// Linkers write about a dozen.
#define MAX_PROGRAM_HEADERS 256

const struct layout *layout_parse(struct bytes start, struct arena *arena)
{
	struct layout layout = { 0 };
	const struct elf_header *header = &layout.header;

	if (!elf_header_parse(start, &layout.header) ||
	    (header->type != ET_EXEC && header->type != ET_DYN) ||
	    header->program_size != program_header_size(header->format) ||
	    header->program_count > MAX_PROGRAM_HEADERS)
		return NULL;

	struct cursor in =
		cursor_over(bytes_slice(start, header->program_offset, SIZE_MAX), header->format);
	struct program_header loads[MAX_PROGRAM_HEADERS];

	if (cursor_left(&in) < (size_t)header->program_count * header->program_size)
		return NULL;
	layout.programs = ARENA_ARRAY(arena, struct program_header, header->program_count);
	for (size_t i = 0; i < header->program_count; i++) {
		struct program_header *program = &layout.programs[i];

		program_header_next(&in, program);
		if (program->type == PT_LOAD && program->memory_size)
			loads[layout.load_count++] = *program;
	}
	if (layout.load_count == 0)
		return NULL;
	layout.loads = arena_copy(arena, loads, layout.load_count, sizeof(*loads));
	return arena_copy(arena, &layout, 1, sizeof(layout));
}

const struct program_header *layout_find(const struct layout *layout, uint32_t type)
{
	for (size_t i = 0; i < layout->header.program_count; i++) {
		if (layout->programs[i].type == type)
			return &layout->programs[i];
	}
	return NULL;
}

const struct program_header *layout_load_at(const struct layout *layout, uint64_t vaddr,
					    uint64_t page_size)
{
	// Where two loads share a page, the later one is mapped over the earlier.
	for (size_t i = layout->load_count; i-- > 0;) {
		const struct program_header *load = &layout->loads[i];

		if (vaddr >= page_down(load->vaddr, page_size) &&
		    vaddr < page_up(load->vaddr + load->memory_size, page_size))
			return load;
	}
	return NULL;
}

struct range layout_range(const struct layout *layout, uint64_t bias, uint64_t page_size)
{
	const struct program_header *last = &layout->loads[layout->load_count - 1];

	return (struct range){ page_down(bias + layout->loads[0].vaddr, page_size),
			       page_up(bias + last->vaddr + last->memory_size, page_size) };
}
