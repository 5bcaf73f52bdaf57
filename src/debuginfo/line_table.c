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
	code_ranges folded;    // likewise, of whole sequences that start where another does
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
	struct code_range sequence = { .range.start = row->addr,
				       .offset = table->first_rows.count };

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
	sequence.range.end = row->addr;
	if (sequence.offset < table->first_rows.count)
		vec_push(&table->folded, sequence);
	return true;
}

static void keep_folded(code_ranges *sequences)
{
	struct code_range *all = sequences->items;
	size_t kept = 0;

	RANGE_SORT(all, sequences->count);
	for (size_t i = 0; i < sequences->count; i++) {
		uint64_t start = all[i].range.start;

		if ((kept && all[kept - 1].range.start == start) ||
		    (i + 1 < sequences->count && all[i + 1].range.start == start))
			all[kept++] = all[i];
	}
	sequences->count = kept;
}

static void fill_index(struct debuginfo *info, const struct unit *unit, struct line_table *table)
{
	const struct saved_index saved = {
		cursor_left(&table->header.program) >= WORTH_SAVING ? info->main.elf : NULL,
		"line stretches",
		unit->offset,
		{ SAVED_PART(&table->stretches), SAVED_PART(&table->first_rows),
		  SAVED_PART(&table->folded) },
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
	keep_folded(&table->folded);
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
	vec_deinit(&table->folded);
	free(table);
}

// Line 0 is how a compiler says that code belongs to no one line.
static struct source_position position_in(struct debuginfo *info, struct line_table *table,
					  uint64_t file, uint64_t line, uint64_t column)
{
	const char *path = table ? line_header_path(&table->header, info, file) : NULL;

	if (!path || line == 0 || line > INT32_MAX)
		return (struct source_position){ .file = path };
	return (struct source_position){ .file = path,
					 .line = (unsigned)line,
					 .column = column <= INT32_MAX ? (unsigned)column : 0 };
}

// Of several rows at one address, the last describes the instruction.
static struct row run_to(const struct line_table *table, struct row row, uint64_t vaddr)
{
	struct row next = row;

	while (advance(&table->header, &next, 1) && next.addr <= vaddr && !next.ends_sequence)
		row = next;
	return row;
}

// As far as it is known. A DIE in another unit numbers its files by another table.
static struct source_position declaration_at(struct debuginfo *info, struct line_table *table,
					     uint64_t vaddr)
{
	struct scope_chain chain = debuginfo_scopes(info, vaddr);
	struct source_position declared = { 0 };

	if (chain.count == 0)
		return declared;

	Dwarf_Die line = chain.dies[0], file = line;

	if (debuginfo_seek_origin(info, &line, DW_AT_decl_line))
		declared.line = (unsigned)unit_number(&line, DW_AT_decl_line, 0);
	if (debuginfo_seek_origin(info, &file, DW_AT_decl_file) && file.cu == chain.dies[0].cu)
		declared.file = line_header_path(&table->header, info,
						 unit_number(&file, DW_AT_decl_file, UINT64_MAX));
	return declared;
}

// Nothing ties a sequence to its function, and gcc writes the two in different orders. The
// function's is the one that starts soonest after its declaration. Those that do equally well must
// agree. `last` is the last of the sequences at `vaddr`.
static struct row run_folded(struct debuginfo *info, struct line_table *table,
			     const struct code_range *last, uint64_t vaddr)
{
	struct source_position declared = declaration_at(info, table, vaddr);
	struct row found = { .file = UINT32_MAX };
	uint64_t least = UINT64_MAX;

	for (size_t i = (size_t)(last - table->folded.items) + 1; i-- > 0;) {
		const struct code_range *sequence = &table->folded.items[i];

		if (sequence->range.start != last->range.start ||
		    sequence->offset >= table->first_rows.count)
			break;

		struct row first = table->first_rows.items[sequence->offset];
		const char *file = line_header_path(&table->header, info, first.file);
		uint64_t distance = declared.line ? first.line - declared.line : 0;

		if (first.line < declared.line || distance > least ||
		    (declared.file && (!file || strcmp(file, declared.file) != 0)))
			continue;

		struct row row = run_to(table, first, vaddr);

		if (distance < least)
			found = row;
		else if (row.file != found.file || row.line != found.line)
			found.file = UINT32_MAX;
		least = distance;
	}
	return found;
}

struct source_position debuginfo_line(struct debuginfo *info, uint64_t vaddr, uint64_t *ret_start)
{
	struct line_table *table = table_at(info, vaddr);
	const struct code_range *stretch =
		table ? RANGE_FIND(table->stretches.items, table->stretches.count, vaddr) : NULL;

	if (!stretch || stretch->offset >= table->first_rows.count)
		return (struct source_position){ 0 };

	const struct code_range *folded =
		RANGE_FIND(table->folded.items, table->folded.count, vaddr);
	struct row row = folded ? run_folded(info, table, folded, vaddr)
				: run_to(table, table->first_rows.items[stretch->offset], vaddr);
	struct source_position position = position_in(info, table, row.file, row.line, row.column);

	position.is_folded = folded;
	*ret_start = row.addr;
	return position;
}

struct source_position debuginfo_call_position(struct debuginfo *info, uint64_t vaddr,
					       Dwarf_Die *inlined)
{
	return position_in(info, table_at(info, vaddr),
			   unit_number(inlined, DW_AT_call_file, UINT64_MAX),
			   unit_number(inlined, DW_AT_call_line, 0),
			   unit_number(inlined, DW_AT_call_column, 0));
}
