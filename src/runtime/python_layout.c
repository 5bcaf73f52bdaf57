#include "runtime/python_layout.h"

#include <ctype.h>

// Of a module's data, when no symbol says where to look. An interpreter has about 2 MiB.
#define MAX_PYTHON_DATA_SEARCH (64 * MIB)

// PY_VERSION_HEX.
#define VERSION_MAJOR(version) ((unsigned)((version) >> 24 & 0xff))
#define VERSION_MINOR(version) ((unsigned)((version) >> 16 & 0xff))
#define VERSION_LEVEL(version) ((unsigned)((version) >> 4 & 0xf))
#define LEVEL_BETA 0xb
#define LEVEL_FINAL 0xf

#define DEBUG_OFFSETS_COOKIE "xdebugpy"

// What 64-bit builds of 3.10 to 3.12 share. A minor version's layout is frozen with its ABI.
#define FIXED_LAYOUT \
	.interpreter_next = 0, .thread_next = 8, .thread_interpreter = 16, .object_type = 8, \
	.type_name = 24, .bytes_size = 16, .bytes_data = 32, .string_length = 16, \
	.string_state = 32, .string_kind_bit = 2

// clang-format off
static const struct python_layout fixed_layouts[] = {
	{ .minor = 10, FIXED_LAYOUT, .runtime_interpreters = 32, .interpreter_threads = 8,
	  .thread_frame = 24, .thread_cframe = 48, .thread_root_cframe = 264, .cframe_previous = 8,
	  .frame_previous = 24, .frame_code = 32, .frame_instruction = 96,
	  .code_file = 104, .code_name = 112, .code_first_line = 40, .code_lines = 120,
	  .string_ascii_data = 48, .string_data = 72 },
	{ .minor = 11, FIXED_LAYOUT, .runtime_interpreters = 40, .interpreter_threads = 16,
	  .thread_cframe = 56, .cframe_previous = 16, .cframe_frame = 8,
	  .frame_previous = 48, .frame_code = 32, .frame_instruction = 56,
	  .code_file = 112, .code_name = 128, .code_first_line = 72, .code_lines = 136,
	  .code_bytecode = 184, .string_ascii_data = 48, .string_data = 72 },
	{ .minor = 12, FIXED_LAYOUT, .runtime_interpreters = 40, .interpreter_threads = 72,
	  .thread_cframe = 56, .cframe_previous = 8, .cframe_frame = 0,
	  .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 70,
	  .code_file = 112, .code_name = 128, .code_first_line = 68, .code_lines = 136,
	  .code_bytecode = 192, .string_ascii_data = 40, .string_data = 56 },
};
// clang-format on

// From 3.13 _PyRuntime starts with _Py_DebugOffsets: 64-bit numbers, in one group for each
// structure. These are the numbers at which the groups start, which each minor version changes.
static const struct offset_groups {
	unsigned minor;
	unsigned interpreter, thread, frame, code, object, type, bytes, string;
} offset_groups[] = {
	{ 13, 6, 19, 28, 34, 44, 46, 64, 67 },
	{ 14, 6, 22, 31, 39, 50, 52, 74, 77 },
};
#define DEBUG_OFFSETS_READ 81

static bool read_debug_offsets(struct process *process, uint64_t runtime,
			       const struct offset_groups *at, struct python_layout *ret)
{
	uint64_t table[DEBUG_OFFSETS_READ];

	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		if (!process_read_uint(process, runtime + 8 * i, 8, &table[i]))
			return false;
	}

	bool has_copies = table[2] && at->minor >= 14;

	*ret = (struct python_layout){
		.minor = at->minor,
		.runtime_interpreters = table[5],
		.interpreter_next = table[at->interpreter + 2],
		.interpreter_threads = table[at->interpreter + 3],
		.thread_next = table[at->thread + 2],
		.thread_interpreter = table[at->thread + 3],
		.thread_frame = table[at->thread + 4],
		.frame_previous = table[at->frame + 1],
		.frame_code = table[at->frame + 2],
		.frame_instruction = table[at->frame + 3],
		.frame_owner = table[at->frame + 5],
		.code_file = table[at->code + 1],
		.code_name = table[at->code + 3],
		.code_lines = table[at->code + 4],
		.code_first_line = table[at->code + 5],
		.code_bytecode = table[at->code + 9],
		.object_type = table[at->object + 1],
		.type_name = table[at->type + 1],
		.bytes_size = table[at->bytes + 1],
		.bytes_data = table[at->bytes + 2],
		.string_state = table[at->string + 1],
		.string_length = table[at->string + 2],
		.string_ascii_data = table[at->string + 3],
		.string_data = table[at->string + 3] + 2 * process->arch->format.word_size,
		// The same builds widen `interned`, the field before, to a byte.
		.string_kind_bit = has_copies ? 8 : 2,
		.has_bytecode_copies = has_copies,
		.frame_copy_index = has_copies ? table[at->frame + 7] : 0,
		.code_copies = has_copies ? table[at->code + 10] : 0,
	};
	return true;
}

static bool layout_of_version(struct process *process, uint64_t runtime, uint64_t version,
			      struct python_layout *ret)
{
	// Layouts still change between betas.
	if (VERSION_MAJOR(version) != 3 || VERSION_LEVEL(version) <= LEVEL_BETA)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(offset_groups); i++) {
		if (offset_groups[i].minor == VERSION_MINOR(version))
			return read_debug_offsets(process, runtime, &offset_groups[i], ret);
	}
	for (size_t i = 0; i < ARRAY_SIZE(fixed_layouts); i++) {
		if (fixed_layouts[i].minor == VERSION_MINOR(version) &&
		    process->arch->format.word_size == 8) {
			*ret = fixed_layouts[i];
			return true;
		}
	}
	return false;
}

// The next address in `range` at which the core holds `text`, or 0. Moves the start past it.
static uint64_t search_memory(struct process *process, struct range *range, const char *text)
{
	size_t length = strlen(text);

	while (range->start < range->end) {
		struct bytes view =
			bytes_slice(core_view(process->core, range->start), 0, range_size(*range));
		const uint8_t *first = view.data ? memchr(view.data, text[0], view.size) : NULL;
		char found[16];

		if (!first) {
			uint64_t step = view.size ? view.size : 4 * KIB - range->start % (4 * KIB);

			range->start += MIN(step, range_size(*range));
			continue;
		}

		uint64_t addr = range->start + (uint64_t)(first - view.data);

		range->start = addr + 1;
		if (process_read(process, addr, found, length) == length &&
		    memcmp(found, text, length) == 0)
			return addr;
	}
	return 0;
}

static struct range searched_part(uint64_t start, uint64_t end)
{
	return (struct range){ start, start + MIN(end - start, MAX_PYTHON_DATA_SEARCH) };
}

// Parses the start of sys.version, "3.10.4 (main, ..." or "3.10.4 | packaged by ...". Else 0.
static uint64_t parse_version(const char *text)
{
	char *rest;
	unsigned long minor = strtoul(text + strlen("3."), &rest, 10);

	if (minor > 0xff || rest[0] != '.' || !isdigit((unsigned char)rest[1]))
		return 0;
	rest += strspn(rest, ".0123456789");

	unsigned level = *rest == 'a' || *rest == 'b' ? LEVEL_BETA : LEVEL_FINAL;

	rest += strspn(rest, "abrc0123456789+");
	if (strncmp(rest, " (", 2) != 0 && strncmp(rest, " |", 2) != 0)
		return 0;
	return 3 << 24 | minor << 16 | level << 4;
}

// Py_GetVersion() formats the version into a static buffer as the interpreter starts.
static uint64_t version_from_text(struct process *process, const struct module *module)
{
	size_t count = 0;
	const struct image_segment *segments =
		module->image ? image_segments(module->image, &count) : NULL;
	uint64_t version = 0;

	if (count == 0)
		return 0;

	const struct image_segment *data = &segments[count - 1];
	struct range bss = searched_part(module->bias + data->range.start + data->file_size,
					 module->bias + data->range.end);

	for (uint64_t addr; (addr = search_memory(process, &bss, "3."));) {
		char text[32] = "";

		process_read(process, addr, text, sizeof(text) - 1);

		uint64_t found = parse_version(text);

		if (found && version && found != version)
			return 0;
		version = found ? found : version;
	}
	return version;
}

static uint64_t symbol_addr(const struct module *module, const char *name)
{
	struct symbol symbol;

	if (!module->image ||
	    !image_symbol_named(module->image, name, !image_binary(module->image), &symbol))
		return 0;
	return module->bias + symbol.range.start;
}

// As PY_VERSION_HEX, or 0.
static uint64_t find_version(struct process *process, const struct module *module, uint64_t runtime)
{
	char cookie[sizeof(DEBUG_OFFSETS_COOKIE)] = "";
	uint64_t version;

	process_read(process, runtime, cookie, sizeof(cookie) - 1);
	if (strcmp(cookie, DEBUG_OFFSETS_COOKIE) == 0)
		return process_read_uint(process, runtime + 8, 8, &version) ? version : 0;

	uint64_t constant = symbol_addr(module, "Py_Version"); // from 3.11

	if (constant && process_read_word(process, constant, &version))
		return version;
	return version_from_text(process, module);
}

static bool is_named_python(const struct module *module)
{
	const char *name = module->path ? basename(module->path) : "";

	return strncmp(name, "python", 6) == 0 || strncmp(name, "libpython", 9) == 0;
}

// The address of _PyRuntime, or 0. Opens no file for a program that is not Python.
static uint64_t find_runtime(struct process *process, struct module *module)
{
	bool is_named = is_named_python(module);
	struct image *image = is_named ? module_image(process, module) : module->image;
	const struct elf_file *binary = image ? image_binary(image) : NULL;
	struct elf_section section;

	// From 3.10 it has a section to itself, which stripping leaves.
	if (binary && elf_file_section(binary, ".PyRuntime", &section))
		return module->bias + section.header.sh_addr;
	if (!is_named)
		return 0;
	if (image)
		return symbol_addr(module, "_PyRuntime");

	struct range all = searched_part(module->range.start, module->range.end);
	uint64_t addr;

	// The binary is missing. Code and constants may hold the cookie too.
	while ((addr = search_memory(process, &all, DEBUG_OFFSETS_COOKIE)) &&
	       !(process_protection(process, addr) & PF_W))
		;
	return addr;
}

bool python_layout_find(struct process *process, struct module *module, struct python_layout *ret)
{
	uint64_t runtime = find_runtime(process, module);

	if (!runtime)
		return false;

	uint64_t version = find_version(process, module, runtime);

	if (!version) {
		warnings_add(process->warnings,
			     "no Python frames: the version of the interpreter in %s is unknown",
			     module->path);
		return false;
	}
	if (!layout_of_version(process, runtime, version, ret)) {
		warnings_add(process->warnings,
			     "no Python frames: %s holds %s%d-bit Python %u.%u, whose layout is "
			     "unknown",
			     module->path,
			     VERSION_LEVEL(version) <= LEVEL_BETA ? "a pre-release of " : "",
			     8 * process->arch->format.word_size, VERSION_MAJOR(version),
			     VERSION_MINOR(version));
		return false;
	}
	ret->runtime = runtime;
	return true;
}
