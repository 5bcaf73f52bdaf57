#include "runtime/python_code.h"

#include <utf8proc.h>

#include "base/limits.h"

// All that is decoded for one core. Only a generated module's table reaches a MiB.
#define MAX_PYTHON_LINE_BYTES (256 * MIB)

#define CODE_UNIT_SIZE 2
#define REFERENCE_TAG_BITS UINT64_C(3) // 3.14 keeps flags in the pointer to a frame's code

// Kinds of entry in co_linetable, from 3.11.
enum {
	LINE_ONE_LINE_FIRST = 10, // this and the next two add 0, 1 and 2
	LINE_NO_COLUMNS = 13,
	LINE_LONG = 14,
	LINE_NONE = 15,
};

void python_codes_deinit(struct python_codes *codes)
{
	map_deinit(&codes->sources);
	map_deinit(&codes->strings);
}

// 3.10 has pairs of bytes: the size of a run of bytecode, and the change of line.
static int64_t line_from_pairs(struct cursor *in, int64_t line, int64_t index)
{
	for (int64_t end = 0; cursor_left(in) >= 2;) {
		end += cursor_u8(in);

		int64_t change = sign_extend(cursor_u8(in), 8);

		if (change != INT8_MIN)
			line += change;
		if (index < end / CODE_UNIT_SIZE)
			return change == INT8_MIN ? 0 : line;
	}
	return 0;
}

// Six bits a byte, the lowest first, with the sign in bit 0.
static int64_t read_line_change(struct cursor *in)
{
	int64_t value = 0;

	for (unsigned shift = 0; shift < 32; shift += 6) {
		uint8_t byte = cursor_u8(in);

		value |= (int64_t)(byte & 0x3f) << shift;
		if (!(byte & 0x40))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

// From 3.11 an entry starts with its only byte that has the top bit set; the columns follow.
static int64_t line_from_entries(struct cursor *in, int64_t line, int64_t index)
{
	for (int64_t end = 0; cursor_left(in);) {
		uint8_t head = cursor_u8(in);
		int kind = head >> 3 & 0xf;

		if (!(head & 0x80))
			continue;
		if (kind == LINE_NO_COLUMNS || kind == LINE_LONG)
			line += read_line_change(in);
		else if (kind >= LINE_ONE_LINE_FIRST && kind != LINE_NONE)
			line += kind - LINE_ONE_LINE_FIRST;
		end += (head & 7) + 1;
		if (index < end)
			return kind == LINE_NONE || in->failed ? 0 : line;
	}
	return 0;
}

unsigned python_line_at(struct bytes table, unsigned minor, unsigned first_line, int64_t index)
{
	struct cursor in = cursor_over(table, (struct byte_format){ 0 });

	if (index == -1) // the frame has not started
		return first_line;
	if (index < 0)
		return 0;

	int64_t line = minor == 10 ? line_from_pairs(&in, first_line, index)
				   : line_from_entries(&in, first_line, index);

	return line > 0 && line <= INT32_MAX ? (unsigned)line : 0;
}

static unsigned read_line(struct python_codes *codes, uint64_t code, int64_t index)
{
	struct process *process = codes->process;
	const struct python_layout *layout = codes->layout;
	uint64_t first_line, table, size;

	if (!process_read_uint(process, code + layout->code_first_line, 4, &first_line) ||
	    !process_read_word(process, code + layout->code_lines, &table) ||
	    !process_read_word(process, table + layout->bytes_size, &size) ||
	    size > MAX_PYTHON_LINE_BYTES - codes->line_bytes)
		return 0;
	codes->line_bytes += size;

	AUTO_FREE uint8_t *data = NEW_ARRAY(uint8_t, size);
	struct bytes bytes = { data,
			       process_read(process, table + layout->bytes_data, data, size) };

	return python_line_at(bytes, layout->minor, (unsigned)first_line, index);
}

// As os.fsencode() does: UTF-8, except that U+DC80 to U+DCFF stand for a file name's stray bytes.
static char *append_character(char *out, uint64_t character)
{
	if (character >= 0xdc80 && character <= 0xdcff) {
		*out = (char)character;
		return out + 1;
	}
	return out + utf8proc_encode_char((int32_t)character, (uint8_t *)out);
}

// Big-endian ABIs lay bit-fields out from the top of the word.
static unsigned state_field(const struct python_codes *codes, uint64_t state, unsigned bit,
			    unsigned width)
{
	bit += codes->layout->string_kind_bit;
	if (codes->process->arch->format.big_endian)
		bit = 32 - bit - width;
	return (unsigned)(state >> bit & (BIT(width) - 1));
}

static char *decode_string(struct python_codes *codes, uint64_t string)
{
	struct process *process = codes->process;
	const struct python_layout *layout = codes->layout;
	uint64_t length, state;

	if (!process_read_word(process, string + layout->string_length, &length) ||
	    !process_read_uint(process, string + layout->string_state, 4, &state))
		return NULL;

	unsigned width = state_field(codes, state, 0, 3);
	bool is_compact = state_field(codes, state, 3, 1);
	bool is_ascii = state_field(codes, state, 4, 1);
	uint64_t data =
		string + (is_compact && is_ascii ? layout->string_ascii_data : layout->string_data);
	uint8_t raw[4 * LIMIT_NAME_LENGTH];
	char text[4 * LIMIT_NAME_LENGTH + 1];
	char *out = text;

	if (length > LIMIT_NAME_LENGTH || (width != 1 && width != 2 && width != 4) ||
	    (!is_compact && !process_read_word(process, data, &data)) ||
	    process_read(process, data, raw, length * width) != length * width)
		return NULL;

	struct cursor in =
		cursor_over((struct bytes){ raw, length * width }, process->arch->format);

	while (cursor_left(&in))
		out = append_character(out, cursor_uint(&in, width));
	*out = '\0';
	return arena_strdup(&process->arena, text);
}

// Of the str object that `field` points to.
static const char *read_string(struct python_codes *codes, uint64_t field)
{
	uint64_t string;

	if (!process_read_word(codes->process, field, &string))
		return NULL;

	void **known = map_slot_number(&codes->strings, string);

	if (!*known)
		*known = decode_string(codes, string);
	return *known;
}

static bool is_code_object(struct python_codes *codes, uint64_t object)
{
	struct process *process = codes->process;
	uint64_t type, name;
	char text[sizeof("code")];

	if (!process_read_word(process, object + codes->layout->object_type, &type) || !type)
		return false;
	if (type == codes->code_type)
		return true;
	if (!process_read_word(process, type + codes->layout->type_name, &name))
		return false;
	// The name is a constant, so without the binary only the other objects can vouch for it.
	if (process_read(process, name, text, sizeof(text)) == sizeof(text)
		    ? memcmp(text, "code", sizeof(text)) != 0
		    : codes->code_type || !process_module_at(process, name))
		return false;
	codes->code_type = type;
	return true;
}

// Where the bytecode that a frame runs starts.
static bool find_bytecode(const struct python_codes *codes, uint64_t frame, uint64_t code,
			  uint64_t *ret)
{
	struct process *process = codes->process;
	const struct python_layout *layout = codes->layout;
	uint64_t copies, index;

	if (!layout->has_bytecode_copies) {
		*ret = code + layout->code_bytecode;
		return true;
	}
	// The array of copies starts with its size.
	return process_read_uint(process, frame + layout->frame_copy_index, 4, &index) &&
	       process_read_word(process, code + layout->code_copies, &copies) &&
	       process_read_word(process, copies + (1 + index) * process->arch->format.word_size,
				 ret);
}

static bool read_instruction_index(const struct python_codes *codes, uint64_t frame, uint64_t code,
				   int64_t *ret)
{
	uint64_t field = frame + codes->layout->frame_instruction;
	uint64_t value, bytecode;

	if (codes->layout->minor == 10) {
		if (!process_read_uint(codes->process, field, 4, &value))
			return false;
		*ret = sign_extend(value, 32);
		return true;
	}
	if (!process_read_word(codes->process, field, &value) ||
	    !find_bytecode(codes, frame, code, &bytecode))
		return false;
	*ret = (int64_t)(value - bytecode) / CODE_UNIT_SIZE;
	return true;
}

const struct source_level *python_source_of(struct python_codes *codes, uint64_t frame)
{
	const struct python_layout *layout = codes->layout;
	struct {
		uint64_t code;
		int64_t index;
	} key;

	if (!process_read_word(codes->process, frame + layout->frame_code, &key.code))
		return NULL;
	key.code &= ~REFERENCE_TAG_BITS;
	if (!is_code_object(codes, key.code) ||
	    !read_instruction_index(codes, frame, key.code, &key.index))
		return NULL;

	void **known = map_slot(&codes->sources, &key, sizeof(key));

	if (!*known) {
		struct source_level source = {
			.function = read_string(codes, key.code + layout->code_name),
			.file = read_string(codes, key.code + layout->code_file),
			.line = read_line(codes, key.code, key.index),
		};

		*known = arena_copy(&codes->process->arena, &source, 1, sizeof(source));
	}
	return *known;
}
