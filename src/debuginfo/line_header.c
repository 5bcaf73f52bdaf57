#include "debuginfo/line_header.h"

#include <limits.h>

#include "debuginfo/unit.h"

struct parser {
	struct debuginfo *info;
	struct cursor in;
	uint8_t offset_size;
};

static struct line_string string_in(struct parser *parser, struct sections *sections,
				    enum section_id section)
{
	return (struct line_string){ NULL, sections, section,
				     cursor_uint(&parser->in, parser->offset_size) };
}

// The forms that DWARF 5 allows here, less the indexed strings that only split units have.
static uint64_t read_form(struct parser *parser, uint64_t form, struct line_string *ret_string)
{
	struct cursor *in = &parser->in;

	switch (form) {
	case DW_FORM_string:
		*ret_string = (struct line_string){ .text = cursor_string(in) };
		return 0;
	case DW_FORM_line_strp:
		*ret_string = string_in(parser, parser->info->main.sections, SECTION_LINE_STR);
		return 0;
	case DW_FORM_strp:
		*ret_string = string_in(parser, parser->info->main.sections, SECTION_STR);
		return 0;
	case DW_FORM_GNU_strp_alt:
	case DW_FORM_strp_sup:
		*ret_string = string_in(parser, parser->info->supplement.sections, SECTION_STR);
		return 0;
	case DW_FORM_udata:
		return cursor_uleb(in);
	case DW_FORM_data1:
		return cursor_u8(in);
	case DW_FORM_data2:
		return cursor_u16(in);
	case DW_FORM_data4:
		return cursor_u32(in);
	case DW_FORM_data8:
		return cursor_u64(in);
	case DW_FORM_data16:
		cursor_skip(in, 16);
		return 0;
	case DW_FORM_block:
		cursor_skip(in, cursor_uleb(in));
		return 0;
	default:
		in->failed = true;
		return 0;
	}
}

static void read_described_list(struct parser *parser, line_files *list)
{
	struct cursor *in = &parser->in;
	struct {
		uint64_t content, form;
	} fields[UINT8_MAX];
	uint8_t field_count = cursor_u8(in);

	for (size_t i = 0; i < field_count; i++) {
		fields[i].content = cursor_uleb(in);
		fields[i].form = cursor_uleb(in);
	}
	for (uint64_t count = cursor_uleb(in); count > 0 && field_count > 0 && !in->failed;
	     count--) {
		struct line_file entry = { 0 };

		for (size_t i = 0; i < field_count; i++) {
			struct line_string string = { 0 };
			uint64_t number = read_form(parser, fields[i].form, &string);

			if (fields[i].content == DW_LNCT_path)
				entry.name = string;
			else if (fields[i].content == DW_LNCT_directory_index)
				entry.folder = number;
		}
		vec_push(list, entry);
	}
}

// Before DWARF 5, both lists leave out entry 0.
static void read_old_lists(struct cursor *in, const char *build_folder, struct line_header *header)
{
	vec_push(&header->folders, (struct line_file){ .name.text = build_folder });
	for (const char *name; *(name = cursor_string(in));)
		vec_push(&header->folders, (struct line_file){ .name.text = name });
	vec_push(&header->files, (struct line_file){ 0 });
	for (const char *name; *(name = cursor_string(in));) {
		vec_push(&header->files,
			 (struct line_file){ .name.text = name, .folder = cursor_uleb(in) });
		cursor_uleb(in); // time
		cursor_uleb(in); // size
	}
}

static void read_steps(struct cursor *in, struct line_header *header)
{
	int line_base = (int)sign_extend(cursor_u8(in), 8);
	int line_range = cursor_u8(in);

	header->opcode_base = cursor_u8(in);
	in->failed |= line_range == 0;
	for (int step = 0; line_range > 0 && header->opcode_base + step <= UINT8_MAX; step++)
		header->steps[header->opcode_base + step] = (struct line_step){
			.addr = (uint16_t)(step / line_range * header->instruction_size),
			.line = (uint32_t)(line_base + step % line_range),
		};
}

static bool parse(struct parser *parser, struct unit *unit, struct line_header *header)
{
	struct cursor *in = &parser->in;
	uint16_t version = cursor_u16(in);

	if (version >= 5)
		cursor_skip(in, 2); // the sizes of an address and of a segment

	uint64_t header_size = cursor_uint(in, parser->offset_size);

	header->program = *in;
	cursor_skip(&header->program, header_size);
	header->instruction_size = cursor_u8(in);
	if (version >= 4)
		cursor_u8(in); // operations per instruction, for VLIW
	cursor_u8(in);	       // whether rows are statements
	read_steps(in, header);
	header->operand_counts = cursor_take(in, header->opcode_base - 1U);
	if (version >= 5) {
		read_described_list(parser, &header->folders);
		read_described_list(parser, &header->files);
	} else {
		read_old_lists(in, unit_string(parser->info, &unit->root, DW_AT_comp_dir), header);
	}
	return version >= 2 && version <= 5 && !in->failed && !header->program.failed;
}

bool line_header_init(struct line_header *header, struct debuginfo *info, struct unit *unit)
{
	*header = (struct line_header){ 0 };
	if (!dwarf_hasattr(&unit->root, DW_AT_stmt_list))
		return false;

	struct parser parser = { .info = info };
	struct bytes table = unit_get_contribution(
		&info->main, SECTION_LINE, unit_number(&unit->root, DW_AT_stmt_list, UINT64_MAX));

	parser.in = cursor_over(table, info->main.elf->format);
	unit_read_length(&parser.in, &parser.offset_size);
	if (parse(&parser, unit, header))
		return true;
	info->is_damaged = true;
	return false;
}

void line_header_deinit(struct line_header *header)
{
	vec_deinit(&header->folders);
	vec_deinit(&header->files);
}

// "" if it is missing.
static const char *name_at(const line_files *list, uint64_t index)
{
	if (index >= list->count)
		return "";

	const struct line_string *name = &list->items[index].name;
	const char *text = name->sections
				   ? sections_string(name->sections, name->section, name->offset)
				   : name->text;

	return text && strnlen(text, PATH_MAX) < PATH_MAX ? text : "";
}

// Drops "." and doubled slashes. ".." could follow a symlink, so it goes only from relative paths,
// which lead nowhere anyway, and from clang's way to the system headers, /usr/bin/../lib/gcc/...
static void tidy(char *path)
{
	char *const start = path + (path[0] == '/');
	const bool may_go_up = start == path || strncmp(path, "/usr/bin/../", 12) == 0;
	char *out = start;
	size_t removable = 0;

	for (const char *in = start; *in;) {
		size_t length = strcspn(in, "/");
		bool is_up = length == 2 && strncmp(in, "..", 2) == 0;
		const char *next = in + length + (in[length] == '/');

		if (is_up && removable > 0 && may_go_up) {
			char *slash = memrchr(start, '/', (size_t)(out - start));

			out = slash ? slash : start;
			removable--;
		} else if (length > 1 || (length == 1 && in[0] != '.')) {
			if (out > start)
				*out++ = '/';
			out = (char *)memmove(out, in, length) + length;
			removable += !is_up;
		}
		in = next;
	}
	*out = '\0';
}

// Reproducible builds write "." for the top of their tree, in the build folder and in other paths.
static bool stands_alone(const char *path, const char *build_folder)
{
	return path[0] == '/' || (strncmp(path, "./", 2) == 0 && build_folder[0] == '.');
}

const char *line_header_path(struct line_header *header, struct debuginfo *info, uint64_t file)
{
	if (file >= header->files.count)
		return NULL;

	struct line_file *entry = &header->files.items[file];
	const char *name = entry->path ? "" : name_at(&header->files, file);

	if (!*name)
		return entry->path;

	const char *top = name_at(&header->folders, 0);
	const char *folder = entry->folder ? name_at(&header->folders, entry->folder) : "";

	if (stands_alone(name, top))
		top = folder = "";
	else if (stands_alone(folder, top))
		top = "";

	char *path = arena_printf(&info->arena, "%s%s%s%s%s", top, *top ? "/" : "", folder,
				  *folder ? "/" : "", name);

	tidy(path);
	entry->path = path;
	return path;
}
