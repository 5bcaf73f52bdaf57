// Modules of a core without NT_FILE, from the dynamic loader's list. qemu-user and kernels before
// 3.7 write no such note, and later kernels leave it out when it would be too large.
#include <limits.h>

#include "base/limits.h"
#include "process/private.h"

#define MAX_NAMESPACES 16 // glibc's own
#define MAX_DYNAMIC_ENTRIES 4096
// Without the executable's headers: how many segments, and bytes of each, may hold its DT_DEBUG.
#define MAX_DEBUG_SEARCH_SEGMENTS 8
#define MAX_DEBUG_SEARCH_BYTES (64 * MIB)
// How many segments a library's headers can lie before its dynamic section.
#define MAX_SEGMENTS_PER_MODULE 16

// The fields of struct r_debug_extended, in words.
enum {
	DEBUG_VERSION,
	DEBUG_MAP,
	DEBUG_LOADER_BASE = 4,
	DEBUG_NEXT,
};

struct linked_object {
	uint64_t bias, name, dynamic, next;
};

static const char *executable_path(struct process *process)
{
	const struct core *core = process->core;
	const char *path = NULL;
	uint64_t addr;

	if (core_auxv(core, AT_EXECFN, &addr))
		path = process_read_string(process, addr, PATH_MAX);
	if (path && *path)
		return path;
	if (core->command)
		return arena_strndup(&process->arena, core->command, strcspn(core->command, " "));
	return core->name;
}

static void add_executable(struct process *process)
{
	const struct core *core = process->core;
	uint64_t headers = 0, entry = 0;

	core_auxv(core, AT_PHDR, &headers);
	core_auxv(core, AT_ENTRY, &entry);

	const struct core_segment *code = core_segment_at(core, entry);
	const struct core_segment *first = core_segment_at(core, headers);

	if (!first)
		first = code;
	if (!first)
		return;

	struct module module = module_new(process, executable_path(process));
	const struct layout *layout = process_dumped_layout(process, first->range.start);

	module.is_executable = true;
	if (layout) {
		module_place_dumped(process, &module, layout, first->range.start);
	} else {
		module.range =
			(struct range){ first->range.start, (code ? code : first)->range.end };
		module.bias = first->range.start;
		module.inner->anchor = ANCHOR_ENTRY;
	}
	vec_push(&process->modules, module);
	if (!layout)
		module_image(process, process->modules.items);
}

static uint64_t debug_field(struct process *process, uint64_t debug, unsigned field)
{
	uint64_t value = 0;

	process_read_word(process, debug + field * process->arch->format.word_size, &value);
	return value;
}

static uint64_t debug_version(struct process *process, uint64_t debug)
{
	uint64_t version = 0;

	process_read_uint(process, debug, 4, &version);
	return version;
}

static uint64_t debug_from_dynamic(struct process *process, const struct module *module,
				   bool (*read_word)(struct process *, uint64_t, uint64_t *))
{
	const struct program_header *header = layout_find(module->inner->layout, PT_DYNAMIC);
	size_t word = process->arch->format.word_size;
	uint64_t tag, value;

	if (!header)
		return 0;

	uint64_t dynamic = module->bias + header->vaddr;

	for (size_t i = 0; i < MAX_DYNAMIC_ENTRIES; i++, dynamic += 2 * word) {
		if (!read_word(process, dynamic, &tag) || tag == DT_NULL)
			break;
		if (tag == DT_DEBUG && read_word(process, dynamic + word, &value))
			return value;
	}
	return 0;
}

// A DT_DEBUG entry shows by what it points to: a struct r_debug that names the loader's address.
static uint64_t search_debug(struct process *process, const struct module *executable)
{
	const struct core *core = process->core;
	size_t word = process->arch->format.word_size;
	size_t first =
		RANGE_RANK(core->segments.items, core->segments.count, executable->range.start);
	uint64_t loader, tag, debug;

	if (!core_auxv(core, AT_BASE, &loader) || loader == 0)
		return 0;
	for (size_t i = first; i < MIN(first + MAX_DEBUG_SEARCH_SEGMENTS, core->segments.count);
	     i++) {
		const struct core_segment *segment = &core->segments.items[i];
		uint64_t end = segment->range.start + MIN(segment->dumped, MAX_DEBUG_SEARCH_BYTES);

		for (uint64_t addr = segment->range.start;
		     addr < end && process_read_word(process, addr, &tag); addr += word) {
			if (tag == DT_DEBUG && process_read_word(process, addr + word, &debug) &&
			    debug_version(process, debug) != 0 &&
			    debug_field(process, debug, DEBUG_LOADER_BASE) == loader)
				return debug;
		}
	}
	return 0;
}

static uint64_t find_debug(struct process *process, const struct module *executable)
{
	return executable->inner->layout
		       ? debug_from_dynamic(process, executable, process_read_word)
		       : search_debug(process, executable);
}

bool module_has_loader_debug(struct process *process, const struct module *module)
{
	return module->inner->layout &&
	       debug_from_dynamic(process, module, process_read_dumped_word);
}

// A prelinked library has a bias of 0 wherever it lies, so its start is sought from its dynamic
// section backwards. Until a file is found, the nearest code stands for a start that was not
// dumped.
static bool place_object(struct process *process, struct module *module,
			 const struct linked_object *object)
{
	const struct core *core = process->core;
	const struct core_segment *data = core_segment_at(core, object->dynamic), *code = NULL;

	if (!data)
		return false;
	for (size_t back = 0;
	     back < MAX_SEGMENTS_PER_MODULE && back <= (size_t)(data - core->segments.items);
	     back++) {
		const struct core_segment *segment = data - back;
		const struct layout *layout = process_dumped_layout(process, segment->range.start);
		const struct program_header *dynamic =
			layout ? layout_find(layout, PT_DYNAMIC) : NULL;

		if (dynamic && object->bias + dynamic->vaddr == object->dynamic &&
		    object->bias + layout_base(layout) == segment->range.start) {
			module_place_dumped(process, module, layout, segment->range.start);
			return true;
		}
		if (!code && (segment->flags & PF_X))
			code = segment;
		if (segment->range.start == object->bias) {
			code = segment;
			break;
		}
	}
	module->range = (struct range){ (code ? code : data)->range.start, data->range.end };
	module->bias = object->bias;
	module->inner->anchor = ANCHOR_LINK_MAP;
	module->inner->dynamic = object->dynamic;
	return true;
}

static bool read_object(struct process *process, uint64_t addr, struct linked_object *ret)
{
	uint8_t buffer[4 * sizeof(uint64_t)];
	struct cursor in = process_dumped_cursor(process, addr, buffer, sizeof(buffer));

	ret->bias = cursor_word(&in);
	ret->name = cursor_word(&in);
	ret->dynamic = cursor_word(&in);
	ret->next = cursor_word(&in);
	return !in.failed;
}

struct link_walk {
	VEC(struct module) found;
	struct map seen;
	size_t count;
};

// `is_first_program` says that the list starts with the executable, which is already placed.
static bool walk_list(struct process *process, struct link_walk *walk, uint64_t addr,
		      bool is_first_program)
{
	struct linked_object object;

	for (; addr; addr = object.next, is_first_program = false) {
		void **seen = map_slot_number(&walk->seen, addr);

		if (*seen || ++walk->count > LIMIT_LINKED_OBJECTS ||
		    !read_object(process, addr, &object))
			return false;
		*seen = walk;
		if (is_first_program)
			continue;

		const char *path = process_read_string(process, object.name, PATH_MAX);
		struct module module = module_new(process, path && *path ? path : NULL);

		if (place_object(process, &module, &object))
			vec_push(&walk->found, module);
	}
	return true;
}

static void walk_namespaces(struct process *process, struct link_walk *walk, uint64_t debug)
{
	for (size_t i = 0; debug && i < MAX_NAMESPACES; i++) {
		if (!walk_list(process, walk, debug_field(process, debug, DEBUG_MAP), i == 0))
			warnings_add(
				process->warnings,
				"the loader's list of libraries is incomplete, so some may be missing");
		debug = debug_version(process, debug) >= 2 ? debug_field(process, debug, DEBUG_NEXT)
							   : 0;
	}
}

// What the list does not name can still be found by the build-id in its headers.
static void add_unlisted(struct process *process)
{
	size_t known = process->modules.count;
	uint64_t covered = 0;

	vec_for_each(segment, &process->core->segments) {
		uint64_t start = segment->range.start;

		if (segment->dumped == 0 || (segment->flags & PF_W) || start < covered ||
		    RANGE_FIND(process->modules.items, known, start))
			continue;

		const struct layout *layout = process_dumped_layout(process, start);
		struct module module;

		if (!layout)
			continue;
		module = module_new(process, NULL);
		module_place_dumped(process, &module, layout, start);
		if (module_segments_agree(process->core, layout, module.bias)) {
			covered = module.range.end;
			vec_push(&process->modules, module);
		}
	}
}

void modules_from_link_map(struct process *process)
{
	struct link_walk walk = { 0 };

	add_executable(process);
	// Reading a name may need the executable's file, so the table stays sorted during the walk.
	if (process->modules.count)
		walk_namespaces(process, &walk, find_debug(process, process->modules.items));
	vec_for_each(module, &walk.found)
		vec_push(&process->modules, *module);
	vec_deinit(&walk.found);
	map_deinit(&walk.seen);
	modules_settle(process);
	add_unlisted(process);
}
