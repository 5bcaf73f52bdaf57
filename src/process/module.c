// One module: what its dumped headers say, and the search for its image.
#include "process/private.h"

#define MAX_HEADER_BYTES (16 * KIB)

#define NOTE_TYPE_PACKAGE 0xcafe1a7e

const struct layout *process_dumped_layout(struct process *process, uint64_t addr)
{
	struct bytes start = core_view(process->core, addr);
	uint8_t joined[MAX_HEADER_BYTES];

	if (!elf_has_magic(start))
		return NULL;

	const struct layout *layout = layout_parse(start, &process->arena);

	// patchelf and prelink can push the program headers beyond the first page.
	if (!layout) {
		start = (struct bytes){ joined, process_read_dumped(process, addr, joined,
								    sizeof(joined)) };
		layout = layout_parse(start, &process->arena);
	}
	if (!layout || arch_find(layout->header.machine, layout->header.format) != process->arch)
		return NULL;
	return layout;
}

struct module module_new(struct process *process, const char *core_path)
{
	struct module module = { .path = "[unknown]",
				 .inner = ARENA_NEW(&process->arena, struct module_private) };

	if (core_path) {
		module.inner->core_path = core_path;
		module.path = path_without_deleted(core_path, &process->arena);
		module.is_deleted = module.path != core_path;
	}
	return module;
}

static void read_notes(struct process *process, struct module *module,
		       const struct program_header *notes)
{
	struct bytes bytes = core_view(process->core, module->bias + notes->vaddr);
	struct cursor in =
		cursor_over(bytes_slice(bytes, 0, MIN(notes->file_size, MAX_HEADER_BYTES)),
			    process->arch->format);
	struct elf_note note;

	while (elf_note_next(&in, notes->alignment, &note)) {
		build_ids_take(&note, &module->build_id, &module->inner->go_id);
		if (note.type == NOTE_TYPE_PACKAGE && elf_note_is_from(&note, "FDO") &&
		    note.body.data && !module->package_note)
			module->package_note = arena_strndup(
				&process->arena, (const char *)note.body.data, note.body.size);
	}
	// Go's linker puts the build-id right behind its own note, but outside the segment.
	in = cursor_over(bytes_slice(bytes, notes->file_size, SIZE_MAX), in.format);
	if (module->inner->go_id.size && elf_note_next(&in, notes->alignment, &note))
		build_ids_take(&note, &module->build_id, &module->inner->go_id);
}

void module_place_dumped(struct process *process, struct module *module,
			 const struct layout *layout, uint64_t addr)
{
	module->inner->layout = layout;
	module->bias = addr - layout_base(layout);
	module->range = layout_range(layout, module->bias, process->core->page_size);
	for (size_t i = 0; i < layout->header.program_count; i++) {
		if (layout->programs[i].type == PT_NOTE)
			read_notes(process, module, &layout->programs[i]);
	}
}

static void close_own_image(struct module *module)
{
	if (module->inner->owns_image)
		image_close(module->image);
}

void modules_settle(struct process *process)
{
	struct module *modules = process->modules.items;
	size_t kept = 0;

	RANGE_SORT(modules, process->modules.count);
	for (size_t i = 0; i < process->modules.count; i++) {
		struct range range = modules[i].range;

		if (range.start >= range.end ||
		    (kept && modules[kept - 1].range.start == range.start)) {
			close_own_image(&modules[i]);
			continue;
		}
		// The kernel leaves the gaps between an executable's segments free for others.
		if (kept)
			modules[kept - 1].range.end = MIN(modules[kept - 1].range.end, range.start);
		modules[kept++] = modules[i];
	}
	process->modules.count = kept;
	process->inner->last_module = NULL;
}

void modules_close(struct process *process)
{
	vec_for_each(module, &process->modules)
		close_own_image(module);
	vec_deinit(&process->modules);
}

// A module whose headers were not dumped has had only a rough place so far.
static void place_by_file(struct process *process, struct module *module,
			  const struct elf_file *file)
{
	const struct layout *layout = layout_parse(file->bytes, &process->arena);

	if (!layout || !module_bias_for(process, module, layout, &module->bias))
		return;

	struct range range = layout_range(layout, module->bias, process->core->page_size);

	if (module > process->modules.items)
		range.start = MAX(range.start, module[-1].range.end);
	if (module < vec_last(&process->modules))
		range.end = MIN(range.end, module[1].range.start);
	if (range.start < range.end)
		module->range = range;
	module->inner->layout = layout;
}

struct fitting {
	struct process *process;
	const struct module *module;
};

static bool fits(void *context, const struct elf_file *candidate)
{
	const struct fitting *fitting = context;

	return module_fits(fitting->process, fitting->module, candidate);
}

static void find_file(struct process *process, struct module *module)
{
	struct image_request request = {
		.arch = process->arch,
		.path = module->inner->core_path,
		.build_id = module->build_id,
		.go_id = module->inner->go_id,
		.is_executable = module->is_executable,
		.fits = fits,
		.context = &(struct fitting){ process, module },
	};

	module->image = image_store_find(process->store, &request, &process->arena, &module->note);
	module->is_verified = module->image && module->build_id.size;

	const struct elf_file *binary = module->image ? image_binary(module->image) : NULL;

	if (binary && !module->build_id.size)
		module->build_id = binary->build_id;
	if (binary && !module->inner->layout)
		place_by_file(process, module, binary);
}

struct image *module_image(struct process *process, struct module *module)
{
	if (module->was_sought)
		return module->image;
	module->was_sought = true;

	struct module *original = module->inner->original
					  ? process_module_at(process, module->inner->original)
					  : NULL;

	if (original && !original->inner->original) {
		module->image = module_image(process, original);
		module->is_verified = original->is_verified;
		module->note = original->note;
		return module->image;
	}
	if (!module->inner->is_vdso)
		find_file(process, module);
	if (module->image && image_binary(module->image))
		return module->image;

	struct image *dumped = module_dumped_image(process, module);

	if (dumped) {
		module->image = dumped;
		module->is_verified = true;
		module->inner->owns_image = true;
	}
	return module->image;
}
