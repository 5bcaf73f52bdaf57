// Whether a file is the one that was loaded, where the core has no build-id to say so. A rebuild
// moves segment ends, the dynamic section's values or the targets of constant pointers.
#include "process/private.h"

// Of each segment or section.
#define MAX_COMPARED_BYTES (16 * MIB)
// Of Go's moduledata: the place and size of each table, and the bounds of the code.
#define GO_MODULE_WORDS 24

struct candidate {
	struct process *process;
	const struct module *module;
	const struct elf_file *file;
	const struct layout *layout;
	uint64_t bias;
};

// Of lld's two writable loads, which can share a page of the file, the last stays writable.
static bool bias_from_mapping(const struct core_mapping *mapping, uint32_t flag,
			      const struct layout *layout, uint64_t page_size, uint64_t *ret)
{
	for (size_t i = layout->load_count; i-- > 0;) {
		const struct program_header *load = &layout->loads[i];

		if ((load->flags & flag) && mapping->offset >= page_down(load->offset, page_size) &&
		    mapping->offset < load->offset + load->file_size) {
			*ret = (mapping->range.start - mapping->offset) -
			       (load->vaddr - load->offset);
			return true;
		}
	}
	return false;
}

bool module_bias_for(const struct process *process, const struct module *module,
		     const struct layout *layout, uint64_t *ret)
{
	const struct core *core = process->core;
	const struct module_private *inner = module->inner;
	const struct program_header *dynamic = layout_find(layout, PT_DYNAMIC);
	uint64_t bias = module->bias;

	if (inner->anchor == ANCHOR_MAPPING) {
		if (!bias_from_mapping(inner->mapping, inner->mapping_flag, layout, core->page_size,
				       &bias))
			return false;
	} else if (inner->anchor == ANCHOR_LINK_MAP) {
		if (!dynamic || bias + dynamic->vaddr != inner->dynamic)
			return false;
	} else if (inner->anchor == ANCHOR_ENTRY) {
		if (!core_auxv(core, AT_ENTRY, &bias))
			return false;
		bias -= layout->header.entry;
	}
	if (bias % (4 * KIB) != 0 || (layout->header.type == ET_EXEC && bias != 0))
		return false;
	*ret = bias;
	return true;
}

bool module_segments_agree(const struct core *core, const struct layout *layout, uint64_t bias)
{
	for (size_t i = 0; i < layout->load_count; i++) {
		const struct program_header *load = &layout->loads[i];
		uint64_t start = bias + load->vaddr;
		const struct core_segment *first = core_segment_at(core, start);
		const struct core_segment *last =
			core_segment_at(core, start + load->memory_size - 1);

		// gdb writes no segment for an unchanged part of a file.
		if (core->writer != WRITER_GDB && (!first || !last))
			return false;
		if ((load->flags & PF_X) && first && last && !((first->flags | last->flags) & PF_X))
			return false;
	}
	return true;
}

static bool auxv_agrees(const struct candidate *candidate)
{
	const struct core *core = candidate->process->core;
	const struct elf_header *header = &candidate->layout->header;
	uint64_t entry, count;

	if (!candidate->module->is_executable || candidate->module->inner->was_run_by_loader)
		return true;
	return (!core_auxv(core, AT_ENTRY, &entry) || entry == candidate->bias + header->entry) &&
	       (!core_auxv(core, AT_PHNUM, &count) || count == header->program_count);
}

static bool mappings_agree(const struct candidate *candidate)
{
	const struct core *core = candidate->process->core;
	const struct layout *layout = candidate->layout;

	for (size_t i = 0; i < layout->load_count; i++) {
		const struct program_header *load = &layout->loads[i];
		uint64_t start = candidate->bias + load->vaddr, last = load->file_size - 1;
		const struct core_mapping *first = core_mapping_at(core, start);

		if (load->file_size == 0)
			continue;
		if (first && core_mapping_offset(first, start) != load->offset)
			return false;

		// More code was mapped than this file has.
		const struct core_mapping *mapping = core_mapping_at(core, start + last);

		if ((load->flags & PF_X) && mapping && core->writer == WRITER_KERNEL &&
		    mapping->range.end > page_up(start + load->memory_size, core->page_size))
			return false;
	}
	return true;
}

static bool dumped_bytes_agree(const struct candidate *candidate, const struct program_header *load)
{
	struct core *core = candidate->process->core;
	struct bytes expected = bytes_slice(candidate->file->bytes, load->offset,
					    MIN(load->file_size, MAX_COMPARED_BYTES));

	// strip changes what the ELF header says of the sections.
	for (size_t at = load->offset ? 0 : sizeof(Elf64_Ehdr); at < expected.size;) {
		uint64_t addr = candidate->bias + load->vaddr + at;

		if (!core_is_at_hand(core, addr))
			break;

		struct bytes dumped = bytes_slice(core_view(core, addr), 0, expected.size - at);

		if (!dumped.data)
			break;
		if (memcmp(dumped.data, expected.data + at, dumped.size) != 0)
			return false;
		at += dumped.size;
	}
	return true;
}

static struct cursor dynamic_entries(const struct candidate *candidate)
{
	const struct program_header *dynamic = layout_find(candidate->layout, PT_DYNAMIC);
	struct bytes bytes = { 0 };

	if (dynamic)
		bytes = bytes_slice(candidate->file->bytes, dynamic->offset, dynamic->file_size);
	return cursor_over(bytes, candidate->file->format);
}

static bool relocates_code(const struct candidate *candidate)
{
	for (struct cursor in = dynamic_entries(candidate); cursor_left(&in);) {
		uint64_t tag = cursor_word(&in), value = cursor_word(&in);

		if (tag == DT_TEXTREL || (tag == DT_FLAGS && (value & DF_TEXTREL)))
			return true;
	}
	return false;
}

static bool constants_agree(const struct candidate *candidate)
{
	const struct layout *layout = candidate->layout;
	const struct elf_header *header = &layout->header;

	if (relocates_code(candidate)) {
		struct program_header headers = layout->loads[0];

		headers.file_size = header->program_offset +
				    (uint64_t)header->program_count * header->program_size;
		return headers.offset != 0 || dumped_bytes_agree(candidate, &headers);
	}
	for (size_t i = 0; i < layout->load_count; i++) {
		const struct program_header *load = &layout->loads[i];

		if (!(load->flags & PF_W) && !dumped_bytes_agree(candidate, load))
			return false;
	}
	return true;
}

static bool read_dumped_word(const struct candidate *candidate, uint64_t vaddr, uint64_t *ret)
{
	return process_read_dumped_word(candidate->process, candidate->bias + vaddr, ret);
}

static bool is_same_or_relocated(const struct candidate *candidate, uint64_t dumped, uint64_t value)
{
	return dumped == value ||
	       dumped == arch_wrap(candidate->process->arch, value + candidate->bias);
}

// The loader fills in DT_DEBUG, and adds the bias to some of the addresses.
static bool dynamic_agrees(const struct candidate *candidate)
{
	const struct program_header *dynamic = layout_find(candidate->layout, PT_DYNAMIC);
	const struct arch *arch = candidate->process->arch;

	for (struct cursor in = dynamic_entries(candidate); cursor_left(&in);) {
		uint64_t vaddr = dynamic->vaddr + in.position, dumped_tag, dumped;
		uint64_t tag = cursor_word(&in), value = cursor_word(&in);

		if (in.failed || !read_dumped_word(candidate, vaddr, &dumped_tag) ||
		    !read_dumped_word(candidate, vaddr + arch->format.word_size, &dumped))
			break;

		// What it does with a processor's own tags is not known.
		bool may_differ = tag == DT_DEBUG || tag >= DT_LOPROC;

		if (dumped_tag != tag ||
		    (!may_differ && !is_same_or_relocated(candidate, dumped, value)))
			return false;
		if (tag == DT_NULL)
			break;
	}
	return true;
}

static bool is_code_of(const struct layout *layout, uint64_t vaddr)
{
	const struct program_header *load = layout_load_at(layout, vaddr, 1);

	return vaddr >= 4 * KIB && load && (load->flags & PF_X);
}

// Constant pointers into the file's own code. glibc redirects a few of its own as it starts.
static bool pointers_agree(const struct candidate *candidate)
{
	static const char *const names[] = { ".init_array", ".fini_array", ".data.rel.ro" };
	size_t same = 0, moved = 0;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct elf_section section;

		if (!elf_file_section(candidate->file, names[i], &section))
			continue;

		struct cursor in = cursor_over(bytes_slice(section.bytes, 0, MAX_COMPARED_BYTES),
					       candidate->file->format);
		uint64_t dumped;

		while (cursor_left(&in) &&
		       read_dumped_word(candidate, section.header.sh_addr + in.position, &dumped)) {
			uint64_t value = cursor_word(&in);

			dumped -= candidate->bias;
			if (is_code_of(candidate->layout, value) &&
			    is_code_of(candidate->layout, dumped))
				*(dumped == value ? &same : &moved) += 1;
		}
	}
	return moved <= same / 16;
}

// A static Go program has none of the above. But its runtime's moduledata, which starts with the
// address of the function table, is never written to and changes with the size of the code.
static bool go_module_agrees(const struct candidate *candidate)
{
	const struct elf_file *file = candidate->file;
	struct elf_section table, data;
	uint64_t dumped;

	if (!elf_file_section(file, ".gopclntab", &table) ||
	    !(elf_file_section(file, ".go.module", &data) || // from Go 1.26
	      elf_file_section(file, ".noptrdata", &data)))
		return true;

	struct cursor in = cursor_over(data.bytes, file->format);

	while (cursor_left(&in) && cursor_word(&in) != table.header.sh_addr)
		continue;
	for (size_t i = 1; i < GO_MODULE_WORDS && cursor_left(&in); i++) {
		if (!read_dumped_word(candidate, data.header.sh_addr + in.position, &dumped))
			break;
		if (!is_same_or_relocated(candidate, dumped, cursor_word(&in)))
			return false;
	}
	return true;
}

bool module_fits(struct process *process, const struct module *module, const struct elf_file *file)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	struct candidate candidate = { process, module, file, layout_parse(file->bytes, &arena),
				       0 };

	return candidate.layout && arch_find(file->machine, file->format) == process->arch &&
	       module_bias_for(process, module, candidate.layout, &candidate.bias) &&
	       auxv_agrees(&candidate) &&
	       module_segments_agree(process->core, candidate.layout, candidate.bias) &&
	       mappings_agree(&candidate) && constants_agree(&candidate) &&
	       dynamic_agrees(&candidate) && pointers_agree(&candidate) &&
	       go_module_agrees(&candidate);
}
