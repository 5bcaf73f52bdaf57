#include "debuginfo/line_table.h"

#include "debuginfo/line_header.h"
#include "debuginfo/saved_index.h"
#include "debuginfo/unit.h"
#include "debuginfo/unit_table.h"

#define ROWS_PER_STRETCH 128
// A smaller program is run about as quickly as its index is loaded.
#define WORTH_SAVING (32 * KIB)

// The registers that matter here, after a row, and where the program goes on.
struct row {
	uint64_t addr;
	uint32_t file, line, column, ends_sequence;
	uint64_t position;
};

struct line_table {
	struct line_header header;
	VEC(struct row) first_rows;
	code_ranges stretches; // each `offset` is an index in `first_rows`
};

// This loop can be most of a run, so its cursor has to stay in registers: nothing that is not
// inlined may see its address.
static inline uint64_t read_operand(struct cursor *in, bool is_signed)
{
	uint8_t first = cursor_u8(in);

	if (first < 0x80)
		return is_signed ? (uint64_t)sign_extend(first, 7) : first;

	struct cursor copy = *in;

	copy.position--;

	uint64_t value = is_signed ? (uint64_t)cursor_sleb(&copy) : cursor_uleb(&copy);

	in->position = copy.position;
	in->failed = copy.failed;
	return value;
}

static inline void run_extended(struct cursor *in, struct row *row)
{
	struct cursor operands = cursor_over(cursor_take(in, read_operand(in, false)), in->format);
	uint8_t opcode = cursor_u8(&operands);

	if (opcode == DW_LNE_end_sequence)
		row->ends_sequence = true;
	else if (opcode == DW_LNE_set_address && cursor_left(&operands) > 0)
		row->addr = cursor_uint(&operands, cursor_left(&operands));
}

static inline void run_special(const struct line_header *header, uint8_t opcode, struct row *row)
{
	row->addr += header->steps[opcode].addr;
	row->line += header->steps[opcode].line;
}

// Returns whether the opcode makes a row.
static inline bool run_opcode(const struct line_header *header, struct cursor *in, struct row *row)
{
	uint8_t opcode = cursor_u8(in);

	if (opcode >= header->opcode_base) {
		run_special(header, opcode, row);
		return true;
	}
	switch (opcode) {
	case 0:
		run_extended(in, row);
		return row->ends_sequence;
	case DW_LNS_copy:
		return true;
	case DW_LNS_advance_pc:
		row->addr += read_operand(in, false) * header->instruction_size;
		return false;
	case DW_LNS_advance_line:
		row->line += (uint32_t)read_operand(in, true);
		return false;
	case DW_LNS_set_file:
		row->file = (uint32_t)read_operand(in, false);
		return false;
	case DW_LNS_set_column:
		row->column = (uint32_t)read_operand(in, false);
		return false;
	case DW_LNS_negate_stmt:
		return false;
	case DW_LNS_const_add_pc:
		row->addr += header->steps[UINT8_MAX].addr;
		return false;
	case DW_LNS_fixed_advance_pc:
		row->addr += cursor_u16(in);
		return false;
	default:
		for (uint8_t left = header->operand_counts.data[opcode - 1]; left > 0; left--)
			read_operand(in, false);
		return false;
	}
}

// Goes on by `count` rows, or to the end of the sequence. False at the end of the program.
static bool advance(const struct line_header *header, struct row *place, unsigned count)
{
	struct cursor in = header->program;
	struct row row = place->ends_sequence ? (struct row){ .file = 1, .line = 1 } : *place;

	cursor_seek(&in, place->position);
	while (count > 0 && !row.ends_sequence) {
		if (cursor_left(&in) == 0)
			return false;
		count -= run_opcode(header, &in, &row);
	}
	row.position = in.position;
	*place = row;
	return true;
}

// From the first row of a sequence, runs to its last. False if the program ends before that.
static bool index_sequence(struct debuginfo *info, struct line_table *table, struct row *row)
{
	bool is_linked = range_holds(info->code, row->addr);

	while (!row->ends_sequence) {
		struct row first = *row;

		if (!advance(&table->header, row, ROWS_PER_STRETCH))
			return false;

		struct code_range stretch = { { first.addr, row->addr }, table->first_rows.count };

		if (is_linked && debuginfo_is_linked(info, stretch.range)) {
			vec_push(&table->stretches, stretch);
			vec_push(&table->first_rows, first);
		}
	}
	return true;
}

static void fill_index(struct debuginfo *info, const struct unit *unit, struct line_table *table)
{
	const struct saved_index saved = {
		cursor_left(&table->header.program) >= WORTH_SAVING ? info->main.elf : NULL,
		"line stretches",
		unit->offset,
		{ SAVED_PART(&table->stretches), SAVED_PART(&table->first_rows) },
	};
	struct row row = { .ends_sequence = true, .position = table->header.program.position };

	if (saved_index_load(info, &saved))
		return;
	while (advance(&table->header, &row, 1)) {
		if (!index_sequence(info, table, &row)) {
			info->is_damaged = true;
			break;
		}
	}
	code_ranges_finish(&table->stretches);
	saved_index_save(info, &saved);
}

static struct line_table *table_at(struct debuginfo *info, uint64_t vaddr)
{
	struct unit *unit = unit_table_find(info, vaddr);

	if (unit && !unit->line_table) {
		unit->line_table = NEW(struct line_table);
		if (line_header_init(&unit->line_table->header, info, unit))
			fill_index(info, unit, unit->line_table);
		else
			line_header_deinit(&unit->line_table->header);
	}
	return unit ? unit->line_table : NULL;
}

void line_table_close(struct line_table *table)
{
	if (!table)
		return;
	line_header_deinit(&table->header);
	vec_deinit(&table->first_rows);
	vec_deinit(&table->stretches);
	free(table);
}

// Line 0 is how a compiler says that code belongs to no one line.
static struct source_position position_in(struct debuginfo *info, struct line_table *table,
					  uint64_t file, uint64_t line, uint64_t column)
{
	const char *path = table ? line_header_path(&table->header, info, file) : NULL;

	if (!path || line == 0 || line > INT32_MAX)
		return (struct source_position){ .file = path };
	return (struct source_position){ path, (unsigned)line,
					 column <= INT32_MAX ? (unsigned)column : 0 };
}

struct source_position debuginfo_line(struct debuginfo *info, uint64_t vaddr, uint64_t *ret_start)
{
	struct line_table *table = table_at(info, vaddr);
	const struct code_range *stretch =
		table ? RANGE_FIND(table->stretches.items, table->stretches.count, vaddr) : NULL;

	if (!stretch || stretch->offset >= table->first_rows.count)
		return (struct source_position){ 0 };

	struct row row = table->first_rows.items[stretch->offset], next = row;

	// Of several rows at one address, the last describes the instruction.
	while (advance(&table->header, &next, 1) && next.addr <= vaddr && !next.ends_sequence)
		row = next;
	*ret_start = row.addr;
	return position_in(info, table, row.file, row.line, row.column);
}

struct source_position debuginfo_call_position(struct debuginfo *info, uint64_t vaddr,
					       Dwarf_Die *inlined)
{
	return position_in(info, table_at(info, vaddr),
			   unit_number(inlined, DW_AT_call_file, UINT64_MAX),
			   unit_number(inlined, DW_AT_call_line, 0),
			   unit_number(inlined, DW_AT_call_column, 0));
}
