// The process's memory and its protection.
#include "process/private.h"

// From the core if it has the headers, else from the file. NULL if there is neither.
static const struct layout *layout_of(struct process *process, struct module *module)
{
	if (!module->inner->layout)
		module_image(process, module);
	return module->inner->layout;
}

// What was writable may have been written to, so the file does not say what it held.
static struct bytes view_file(struct process *process, uint64_t addr)
{
	struct module *module = process_module_at(process, addr);

	if (!module)
		return (struct bytes){ 0 };

	const struct core_segment *segment = core_segment_at(process->core, addr);

	if (segment && (segment->flags & PF_W))
		return (struct bytes){ 0 };

	const struct layout *layout = layout_of(process, module);
	const struct program_header *load =
		layout ? layout_load_at(layout, addr - module->bias, 1) : NULL;

	if (!load || (load->flags & PF_W) || !module_image(process, module))
		return (struct bytes){ 0 };

	// The next segment may have been patched and dumped.
	const struct core_mapping *mapping = segment ? NULL : core_mapping_at(process->core, addr);
	uint64_t end = segment ? segment->range.end : mapping ? mapping->range.end : UINT64_MAX;

	return bytes_slice(image_view(module->image, addr - module->bias), 0, end - addr);
}

static struct bytes view_dumped(struct process *process, uint64_t addr)
{
	struct process_private *inner = process->inner;
	struct bytes view = bytes_slice(inner->last_view, addr - inner->last_view_addr, SIZE_MAX);

	if (view.data || (inner->reads_only_at_hand && !core_is_at_hand(process->core, addr)))
		return view;
	view = core_view(process->core, addr);
	if (view.data) {
		inner->last_view = view;
		inner->last_view_addr = addr;
	}
	return view;
}

struct bytes process_view(struct process *process, uint64_t addr)
{
	struct bytes view = view_dumped(process, addr);

	return view.data ? view : view_file(process, addr);
}

static size_t copy_views(struct process *process, struct bytes (*view)(struct process *, uint64_t),
			 uint64_t addr, uint8_t *buffer, size_t size)
{
	size_t done = 0;

	while (done < size) {
		struct bytes piece = bytes_slice(view(process, addr + done), 0, size - done);

		if (!piece.size)
			break;
		memcpy(buffer + done, piece.data, piece.size);
		done += piece.size;
	}
	return done;
}

size_t process_read(struct process *process, uint64_t addr, void *buffer, size_t size)
{
	return copy_views(process, process_view, addr, buffer, size);
}

size_t process_read_dumped(struct process *process, uint64_t addr, void *buffer, size_t size)
{
	return copy_views(process, view_dumped, addr, buffer, size);
}

struct cursor process_dumped_cursor(struct process *process, uint64_t addr, void *buffer,
				    size_t size)
{
	struct bytes bytes = bytes_slice(view_dumped(process, addr), 0, size);

	if (bytes.size && bytes.size < size)
		bytes = (struct bytes){ buffer, process_read_dumped(process, addr, buffer, size) };
	return cursor_over(bytes, process->arch->format);
}

bool process_read_uint(struct process *process, uint64_t addr, size_t size, uint64_t *ret)
{
	uint8_t buffer[sizeof(*ret)];
	struct bytes bytes = { buffer,
			       process_read(process, addr, buffer, MIN(size, sizeof(buffer))) };
	struct cursor in = cursor_over(bytes, process->arch->format);
	uint64_t value = cursor_uint(&in, size);

	if (!in.failed)
		*ret = value;
	return !in.failed;
}

bool process_read_dumped_word(struct process *process, uint64_t addr, uint64_t *ret)
{
	struct cursor in = cursor_over(view_dumped(process, addr), process->arch->format);
	uint64_t value = cursor_word(&in);

	if (!in.failed)
		*ret = value;
	return !in.failed;
}

bool process_read_word(struct process *process, uint64_t addr, uint64_t *ret)
{
	return process_read_dumped_word(process, addr, ret) ||
	       process_read_uint(process, addr, process->arch->format.word_size, ret);
}

const char *process_read_string(struct process *process, uint64_t addr, size_t limit)
{
	size_t length = 0;

	if (!process_view(process, addr).size)
		return NULL;
	while (length < limit) {
		struct bytes piece =
			bytes_slice(process_view(process, addr + length), 0, limit - length);
		size_t found = piece.size ? strnlen((const char *)piece.data, piece.size) : 0;

		length += found;
		if (found < piece.size || found == 0)
			break;
	}

	char *text = arena_alloc(&process->arena, length + 1, 1);

	process_read(process, addr, text, length);
	return text;
}

// For gdb's cores, which have no segment for an unchanged part of a file.
static int file_protection(struct process *process, uint64_t addr, struct range *ret_extent)
{
	const struct core *core = process->core;
	const struct core_mapping *mapping = core_mapping_at(core, addr);
	struct module *module = process_module_at(process, addr);

	if (!module || (!mapping && core->mappings.count))
		return mapping ? PF_R : -1;
	// Without its headers, any part of a module may be its code.
	if (!layout_of(process, module))
		return PF_R | PF_X;

	const struct program_header *load =
		layout_load_at(module->inner->layout, addr - module->bias, core->page_size);

	if (!load)
		return mapping ? 0 : -1;
	ret_extent->start = module->bias + load->vaddr;
	ret_extent->end = ret_extent->start + load->memory_size;
	return (int)(load->flags & (PF_R | PF_W | PF_X));
}

// `ret_extent` gets a range that has the same protection, if one is known.
static int protection(struct process *process, uint64_t addr, struct range *ret_extent)
{
	const struct core_segment *segment = core_segment_at(process->core, addr);

	if (segment) {
		*ret_extent = segment->range;
		return (int)segment->flags;
	}
	return process->core->writer == WRITER_GDB ? file_protection(process, addr, ret_extent)
						   : -1;
}

int process_protection(struct process *process, uint64_t addr)
{
	struct range extent;

	return protection(process, addr, &extent);
}

bool process_is_code(struct process *process, uint64_t addr)
{
	struct range extent = { 0 };

	if (range_holds(process->inner->last_code, addr))
		return true;

	int flags = protection(process, addr, &extent);

	if (flags < 0 || !(flags & PF_X))
		return false;
	process->inner->last_code = extent;
	return true;
}
