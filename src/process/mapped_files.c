// Modules from NT_FILE, which lists every mapped file without saying which were loaded as code.
#include "process/private.h"

static bool is_same_file(const struct core_mapping *a, const struct core_mapping *b)
{
	return strcmp(a->path, b->path) == 0;
}

// gdb leaves out the segments of unchanged files, and with them their protection.
static bool may_have(const struct core *core, uint64_t addr, uint32_t flag)
{
	const struct core_segment *segment = core_segment_at(core, addr);

	return segment ? segment->flags & flag : core_mapping_at(core, addr) != NULL;
}

// A loader maps each segment at its own address and with its own protection. A file that is mapped
// as data lies in one piece. A segment may have been moved to anonymous huge pages since.
static bool is_loaded(const struct core *core, const struct core_mapping *first,
		      const struct layout *layout)
{
	uint64_t bias = first->range.start - layout_base(layout);
	size_t in_file = 0, in_place = 0;
	bool has_code = false, runs = false;

	// The data of a small file can lie in its first page, and so start with a copy of the
	// headers.
	if (may_have(core, first->range.start, PF_W) && !may_have(core, first->range.start, PF_X) &&
	    !(layout->loads[0].flags & PF_W))
		return false;
	for (size_t i = 0; i < layout->load_count; i++) {
		const struct program_header *load = &layout->loads[i];
		uint64_t addr = bias + load->vaddr;
		const struct core_mapping *mapping = core_mapping_at(core, addr);

		if (load->file_size == 0)
			continue;
		in_file++;
		if (load->flags & PF_X) {
			has_code = true;
			runs |= may_have(core, addr, PF_X) ||
				may_have(core, addr + load->file_size - 1, PF_X);
		}
		if (!mapping || !is_same_file(mapping, first))
			continue;
		if (core_mapping_offset(mapping, addr) != load->offset)
			return false;
		in_place += i == 0 || mapping != first;
	}
	return runs == has_code && in_place >= MIN(in_file, 2);
}

static void add_dumped(struct process *process)
{
	struct core *core = process->core;
	uint64_t covered = 0;

	vec_for_each(mapping, &core->mappings) {
		uint64_t start = mapping->range.start;

		// lld's small files have every segment in the first page, so all start at offset 0.
		if (mapping->offset != 0 ||
		    (start < covered &&
		     strcmp(mapping->path, vec_last(&process->modules)->inner->core_path) == 0))
			continue;

		const struct layout *layout = process_dumped_layout(process, start);

		if (!layout || !is_loaded(core, mapping, layout))
			continue;

		struct module module = module_new(process, mapping->path);

		module_place_dumped(process, &module, layout, start);
		covered = module.range.end;
		vec_push(&process->modules, module);
	}
}

// Whether the writer stored the first page of each ELF file, as it does by default.
static bool dumps_headers(const struct core *core)
{
	uint64_t headers;
	const struct core_segment *segment =
		core_auxv(core, AT_PHDR, &headers) ? core_segment_at(core, headers) : NULL;

	return segment && segment->dumped && !(segment->flags & PF_W);
}

// Neighbouring mappings of one file.
struct run {
	const struct core_mapping *begin, *end;
};

// The first mapping whose segment has a flag, or NULL.
static const struct core_mapping *find_flagged(const struct core *core, struct run run,
					       uint32_t flag)
{
	for (const struct core_mapping *mapping = run.begin; mapping < run.end; mapping++) {
		const struct core_segment *segment = core_segment_at(core, mapping->range.start);

		if (segment && (segment->flags & flag))
			return mapping;
	}
	return NULL;
}

// The mapping of the file's start that belongs with `code`; `code` itself if there is none.
static const struct core_mapping *find_start(const struct core *core, struct run run,
					     const struct core_mapping *code)
{
	const struct core_mapping *start = code;

	while (start > run.begin && start->offset != 0)
		start--;
	if (start->offset != 0)
		return code;

	// lld starts the code in the file's first page, and maps that page once more before it.
	bool follows_headers = start > run.begin && start[-1].offset == 0 &&
			       start[-1].range.end == start->range.start &&
			       range_size(start[-1].range) == core->page_size;

	return follows_headers ? start - 1 : start;
}

// The first page shows that the file is no ELF file, by its bytes or by being left out.
static bool is_other_format(struct core *core, const struct core_mapping *start)
{
	const struct core_segment *segment = core_segment_at(core, start->range.start);

	if (!segment || segment->dumped == 0)
		return dumps_headers(core);

	struct bytes bytes = core_view(core, start->range.start);

	return bytes.size >= SELFMAG && !elf_has_magic(bytes);
}

static void add_anchored(struct process *process, struct run run,
			 const struct core_mapping *mapping, uint32_t flag)
{
	if (is_other_format(process->core, run.begin))
		return;

	struct module module = module_new(process, mapping->path);

	module.range = (struct range){ run.begin->range.start, run.end[-1].range.end };
	module.bias = run.begin->range.start - run.begin->offset;
	module.inner->anchor = ANCHOR_MAPPING;
	module.inner->mapping = mapping;
	module.inner->mapping_flag = flag;
	vec_push(&process->modules, module);
}

// gdb does not say which mappings are code, but each load ends with the data that it wrote to.
static void add_by_data(struct process *process, struct run run)
{
	for (const struct core_mapping *data; (data = find_flagged(process->core, run, PF_W));
	     run.begin = data + 1) {
		if (data > run.begin)
			add_anchored(process, (struct run){ run.begin, data + 1 }, data, PF_W);
	}
}

static void add_by_code(struct process *process, struct run run, const struct core_mapping *code)
{
	const struct core *core = process->core;
	const struct core_mapping *start = find_start(core, run, code);

	while (code) {
		// The same file can be loaded again right behind.
		struct run rest = { code + 1, run.end };
		const struct core_mapping *next_code, *next_start = NULL;

		while ((next_code = find_flagged(core, rest, PF_X)) &&
		       (next_start = find_start(core, rest, next_code))->offset != 0)
			rest.begin = next_code + 1;
		add_anchored(process, (struct run){ start, next_code ? next_start : run.end }, code,
			     PF_X);
		code = next_code;
		start = next_start;
	}
}

// Node maps a part of its own code once more, near the code that it generates. `loaded` has the
// position of each module, counted from 1, by its path.
static bool add_remapped(struct process *process, const struct map *loaded,
			 const struct core_mapping *mapping)
{
	const struct core *core = process->core;
	size_t position = mapping->offset && may_have(core, mapping->range.start, PF_X)
				  ? (size_t)map_get(loaded, mapping->path, strlen(mapping->path))
				  : 0;

	if (!position)
		return false;

	struct module module = process->modules.items[position - 1];
	const struct layout *layout = module.inner->layout;

	for (size_t i = 0; i < layout->load_count; i++) {
		const struct program_header *load = &layout->loads[i];

		if (!(load->flags & PF_X) || mapping->offset < load->offset ||
		    core_mapping_offset(mapping, mapping->range.end) >
			    page_up(load->offset + load->file_size, core->page_size))
			continue;
		module.inner = arena_copy(&process->arena, module.inner, 1, sizeof(*module.inner));
		module.inner->original = module.range.start;
		// Whoever looks a build-id up takes the module to start where its file does.
		module.build_id = (struct bytes){ 0 };
		module.range = mapping->range;
		module.bias = mapping->range.start - mapping->offset - (load->vaddr - load->offset);
		vec_push(&process->modules, module);
		return true;
	}
	return false;
}

// Without its headers, because of coredump_filter or truncation, a module shows by its code.
static void add_undumped(struct process *process)
{
	const struct core_mapping *mappings = process->core->mappings.items;
	size_t count = process->core->mappings.count, known = process->modules.count, next = 0;
	CLEANUP(map_deinit) struct map loaded = { 0 };

	for (size_t i = 0; i < known; i++) {
		const char *path = process->modules.items[i].inner->core_path;

		*map_slot(&loaded, path, strlen(path)) = (void *)(i + 1);
	}
	for (size_t begin = 0, end; begin < count; begin = end) {
		while (next < known &&
		       process->modules.items[next].range.end <= mappings[begin].range.start)
			next++;

		uint64_t limit =
			next < known ? process->modules.items[next].range.start : UINT64_MAX;

		end = begin + 1;
		if (mappings[begin].range.start >= limit ||
		    add_remapped(process, &loaded, &mappings[begin]))
			continue;
		while (end < count && mappings[end].range.start < limit &&
		       is_same_file(&mappings[begin], &mappings[end]))
			end++;

		struct run run = { mappings + begin, mappings + end };
		const struct core_mapping *code = find_flagged(process->core, run, PF_X);

		if (code)
			add_by_code(process, run, code);
		else if (process->core->writer == WRITER_GDB)
			add_by_data(process, run);
	}
}

void modules_from_mappings(struct process *process)
{
	add_dumped(process);
	add_undumped(process);
}
