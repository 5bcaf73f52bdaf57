// A module's file, put together again from memory: the vDSO, a deleted library that gdb dumped, or
// any binary under a coredump_filter that takes in file mappings.
#include "base/limits.h"
#include "process/private.h"

struct copy {
	uint8_t *data;
	size_t size;
	struct byte_format format;
};

static void put_word(struct copy *copy, uint64_t offset, uint64_t value)
{
	store_uint(copy->data + offset, copy->format.word_size, copy->format, value);
}

static void drop_section_headers(struct copy *copy)
{
	bool is_wide = copy->format.word_size == 8;
	size_t counts = is_wide ? offsetof(Elf64_Ehdr, e_shnum) : offsetof(Elf32_Ehdr, e_shnum);

	put_word(copy, is_wide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff), 0);
	memset(copy->data + counts, 0, 2 * sizeof(Elf64_Half)); // e_shnum and e_shstrndx
}

// glibc adds the bias to the addresses by which the dynamic symbols are found.
static void restore_dynamic(struct copy *copy, const struct module *module)
{
	const struct program_header *dynamic = layout_find(module->inner->layout, PT_DYNAMIC);

	if (!dynamic)
		return;

	struct bytes whole = { copy->data, copy->size };
	struct cursor in =
		cursor_over(bytes_slice(whole, dynamic->offset, dynamic->file_size), copy->format);

	while (cursor_left(&in)) {
		uint64_t tag = cursor_word(&in);
		uint64_t offset = dynamic->offset + in.position;
		uint64_t value = cursor_word(&in);
		bool is_address = tag == DT_SYMTAB || tag == DT_STRTAB || tag == DT_HASH ||
				  tag == DT_GNU_HASH || tag == DT_VERSYM;

		if (!in.failed && is_address && range_holds(module->range, value))
			put_word(copy, offset, value - module->bias);
	}
}

static bool is_dumped(const struct core *core, uint64_t addr)
{
	const struct core_segment *segment = core_segment_at(core, addr);

	return segment && addr - segment->range.start < segment->dumped;
}

// How much of the file the loads cover; 0 unless all that is read-only seems to be in the core.
static uint64_t dumped_size(const struct core *core, const struct module *module)
{
	const struct layout *layout = module->inner->layout;
	uint64_t size = 0;

	for (size_t i = 0; i < layout->load_count; i++) {
		const struct program_header *load = &layout->loads[i];

		if (load->offset > LIMIT_DUMPED_IMAGE_SIZE ||
		    load->file_size > LIMIT_DUMPED_IMAGE_SIZE - load->offset)
			return 0;
		if (load->file_size && (load->flags & (PF_W | PF_X)) != PF_W &&
		    !is_dumped(core, module->bias + load->vaddr + load->file_size - 1))
			return 0;
		size = MAX(size, load->offset + load->file_size);
	}
	return size;
}

static bool copy_loads(struct process *process, const struct module *module, struct copy *copy)
{
	const struct layout *layout = module->inner->layout;

	for (size_t i = 0; i < layout->load_count; i++) {
		const struct program_header *load = &layout->loads[i];
		size_t copied = process_read_dumped(process, module->bias + load->vaddr,
						    copy->data + load->offset, load->file_size);

		if (copied < load->file_size && (load->flags & (PF_W | PF_X)) != PF_W)
			return false;
	}
	drop_section_headers(copy);
	restore_dynamic(copy, module);
	return true;
}

struct image *module_dumped_image(struct process *process, const struct module *module)
{
	const struct layout *layout = module->inner->layout;

	if (!layout)
		return NULL;

	// The kernel maps the whole of the vDSO's file, with its section headers.
	bool is_whole = module->inner->is_vdso;
	uint64_t size = is_whole ? range_size(module->range) : dumped_size(process->core, module);

	if (size < sizeof(Elf64_Ehdr) || size > LIMIT_DUMPED_IMAGE_SIZE)
		return NULL;

	AUTO_FREE uint8_t *data = NEW_ARRAY(uint8_t, size);
	struct copy copy = { data, size, process->arch->format };

	if (is_whole)
		copy.size = process_read_dumped(process, module->range.start, data, size);
	else if (!copy_loads(process, module, &copy))
		return NULL;
	return image_from_memory(process->store, process->arch, (struct bytes){ data, copy.size });
}
