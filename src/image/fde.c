#include "image/fde.h"

#include <dwarf.h>

// How many earlier entries are tried, in case the nearest is empty or lies inside another.
#define MAX_OVERLAPPING_ENTRIES 4

// The only form of search table that linkers write: pairs of 4-byte offsets from the header.
#define SEARCH_TABLE_ENCODING (DW_EH_PE_datarel | DW_EH_PE_sdata4)
#define SEARCH_PAIR_SIZE 8

struct fde_index_entry {
	struct range range;
	uint64_t offset;
};

struct entry {
	bool is_cie;
	uint64_t cie_offset;
	struct cursor body; // positioned in the section, and ending with the entry
};

struct cie {
	bool is_read;
	uint64_t offset;
	uint8_t encoding; // of the addresses in its FDEs
	bool has_augmentation_data;
	uint64_t return_column;
	struct bytes preamble, instructions;
};

void fde_table_deinit(struct fde_table *table)
{
	vec_deinit(&table->index);
}

static uint64_t wrap(struct byte_format format, uint64_t value)
{
	return format.word_size == 8 ? value : (uint32_t)value;
}

static uint64_t read_value(struct cursor *in, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return cursor_word(in);
	case DW_EH_PE_uleb128:
		return cursor_uleb(in);
	case DW_EH_PE_sleb128:
		return (uint64_t)cursor_sleb(in);
	case DW_EH_PE_udata2:
		return cursor_u16(in);
	case DW_EH_PE_sdata2:
		return (uint64_t)sign_extend(cursor_u16(in), 16);
	case DW_EH_PE_udata4:
		return cursor_u32(in);
	case DW_EH_PE_sdata4:
		return (uint64_t)sign_extend(cursor_u32(in), 32);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(in);
	default:
		in->failed = true;
		return 0;
	}
}

// The cursor's bytes start at `vaddr`.
static uint64_t read_address(struct cursor *in, uint8_t encoding, uint64_t vaddr)
{
	uint64_t base = (encoding & 0xf0) == DW_EH_PE_pcrel ? vaddr + in->position : 0;

	if ((encoding & 0xf0) > DW_EH_PE_pcrel)
		in->failed = true;
	return wrap(in->format, base + read_value(in, encoding));
}

static bool read_entry(const struct fde_table *table, uint64_t offset, struct entry *ret)
{
	struct cursor in = cursor_over(table->section, table->format);

	cursor_seek(&in, offset);
	uint64_t length = cursor_u32(&in);
	bool is_long = length == UINT32_MAX;

	if (is_long)
		length = cursor_u64(&in);
	if (in.failed || length > cursor_left(&in))
		return false;
	in.bytes.size = in.position + (size_t)length;

	uint64_t id_offset = in.position;
	uint64_t id = is_long ? cursor_u64(&in) : cursor_u32(&in);
	uint64_t cie_id = table->is_eh_frame ? 0 : is_long ? UINT64_MAX : UINT32_MAX;

	*ret = (struct entry){ id == cie_id, table->is_eh_frame ? id_offset - id : id, in };
	return !in.failed;
}

static uint8_t read_augmentation(struct cursor *in, const char *letters)
{
	if (letters[0] != 'z') {
		in->failed |= letters[strspn(letters, "S")] != '\0';
		return DW_EH_PE_absptr;
	}

	struct cursor data = cursor_over(cursor_take(in, cursor_uleb(in)), in->format);

	for (const char *letter = letters + 1; *letter; letter++) {
		if (*letter == 'R')
			return cursor_u8(&data);
		if (*letter == 'L')
			cursor_u8(&data);
		else if (*letter == 'P')
			read_value(&data, cursor_u8(&data));
	}
	return DW_EH_PE_absptr;
}

static bool read_preamble(struct cursor *in, struct cie *cie)
{
	uint8_t version = cursor_u8(in);
	const char *augmentation = cursor_string(in);

	if (version >= 4)
		cursor_skip(in, 2); // sizes of an address and a segment
	cursor_uleb(in);	    // code alignment
	cursor_sleb(in);	    // data alignment
	cie->return_column = version == 1 ? cursor_u8(in) : cursor_uleb(in);
	cie->has_augmentation_data = augmentation[0] == 'z';
	cie->encoding = read_augmentation(in, augmentation);
	return !in->failed && (version == 1 || version == 3 || version == 4);
}

bool fde_cie_encoding(struct cursor *in, uint8_t *ret)
{
	struct cie cie;

	if (!read_preamble(in, &cie))
		return false;
	*ret = cie.encoding;
	return true;
}

bool fde_read_range(struct cursor *in, uint8_t encoding, uint64_t vaddr, struct range *ret)
{
	uint64_t start = read_address(in, encoding, vaddr);
	uint64_t size = read_value(in, encoding);

	if (!in->failed)
		*ret = (struct range){ start, start + size };
	return !in->failed;
}

// Does nothing if `cie` already holds that one.
static bool read_cie(const struct fde_table *table, uint64_t offset, struct cie *cie)
{
	struct entry entry;

	if (cie->is_read && cie->offset == offset)
		return true;
	if (!read_entry(table, offset, &entry) || !entry.is_cie)
		return false;

	struct cursor *in = &entry.body;
	size_t start = in->position;

	cie->is_read = read_preamble(in, cie);
	cie->offset = offset;
	cie->preamble = bytes_slice(table->section, start, in->position - start);
	cie->instructions = cursor_take(in, cursor_left(in));
	return cie->is_read;
}

static bool read_fde(const struct fde_table *table, uint64_t offset, struct cie *cie,
		     struct fde *ret)
{
	struct entry entry;

	if (!read_entry(table, offset, &entry) || entry.is_cie ||
	    !read_cie(table, entry.cie_offset, cie))
		return false;

	struct cursor *in = &entry.body;
	size_t position = in->position;

	*ret = (struct fde){
		.body = bytes_slice(in->bytes, position, UINT64_MAX),
		.body_vaddr = table->vaddr + position,
		.cie_preamble = cie->preamble,
		.cie_instructions = cie->instructions,
		.return_column = cie->return_column,
	};
	fde_read_range(in, cie->encoding, table->vaddr, &ret->range);
	ret->address_size = (in->position - position) / 2;
	if (cie->has_augmentation_data)
		cursor_skip(in, cursor_uleb(in));
	ret->instructions = cursor_take(in, cursor_left(in));
	return !in->failed;
}

static void make_index(struct fde_table *table)
{
	struct cie cie = { 0 };
	struct entry entry;
	struct fde fde;

	for (uint64_t offset = 0; read_entry(table, offset, &entry);
	     offset = entry.body.bytes.size) {
		// The linker moves the entries of functions that it discarded to 0.
		if (read_fde(table, offset, &cie, &fde) && fde.range.start != 0 &&
		    fde.range.start < fde.range.end)
			vec_push(&table->index, (struct fde_index_entry){ fde.range, offset });
	}
	RANGE_SORT(table->index.items, table->index.count);
	table->is_indexed = true;
}

static bool find_in_index(const struct fde_table *table, uint64_t vaddr, struct fde *ret)
{
	size_t rank = RANGE_RANK(table->index.items, table->index.count, vaddr);

	for (size_t back = 1; back <= MIN(rank, MAX_OVERLAPPING_ENTRIES); back++) {
		const struct fde_index_entry *entry = &table->index.items[rank - back];

		if (range_holds(entry->range, vaddr))
			return read_fde(table, entry->offset, &(struct cie){ 0 }, ret);
	}
	return false;
}

// `ret_pairs` is empty if the header has no search table that can be used.
static bool read_header(const struct fde_table *table, uint64_t *ret_section,
			struct bytes *ret_pairs)
{
	struct cursor in = cursor_over(table->header, table->format);
	uint8_t version = cursor_u8(&in), section_encoding = cursor_u8(&in);
	uint8_t count_encoding = cursor_u8(&in), pair_encoding = cursor_u8(&in);

	*ret_section = read_address(&in, section_encoding, table->header_vaddr);
	if (in.failed || version != 1)
		return false;

	uint64_t count = read_value(&in, count_encoding);
	bool is_usable = pair_encoding == SEARCH_TABLE_ENCODING && count <= UINT32_MAX;

	*ret_pairs = cursor_take(&in, is_usable ? count * SEARCH_PAIR_SIZE : 0);
	return true;
}

bool fde_section_vaddr(const struct fde_table *table, uint64_t *ret)
{
	struct bytes pairs;

	return read_header(table, ret, &pairs);
}

// Column 0 is where a function starts, and column 1 where its entry lies.
static uint64_t pair_at(const struct fde_table *table, struct bytes pairs, size_t index,
			size_t column)
{
	struct cursor in = cursor_over(pairs, table->format);

	cursor_seek(&in, index * SEARCH_PAIR_SIZE + column * 4);
	return wrap(table->format, table->header_vaddr + read_value(&in, DW_EH_PE_sdata4));
}

enum header_answer {
	HEADER_FOUND,
	HEADER_NOT_COVERED,
	HEADER_UNUSABLE,
};

static enum header_answer find_by_header(const struct fde_table *table, uint64_t vaddr,
					 struct fde *ret)
{
	struct cie cie = { 0 };
	struct bytes pairs;
	uint64_t section;

	if (!read_header(table, &section, &pairs) || !pairs.size)
		return HEADER_UNUSABLE;

	size_t count = pairs.size / SEARCH_PAIR_SIZE, rank = 0;

	for (size_t high = count; rank < high;) {
		size_t middle = rank + (high - rank) / 2;

		if (pair_at(table, pairs, middle, 0) <= vaddr)
			rank = middle + 1;
		else
			high = middle;
	}
	// A miss is believed only if the pairs on both sides agree with their entries.
	for (size_t back = rank == count; back <= MIN(rank, MAX_OVERLAPPING_ENTRIES); back++) {
		uint64_t offset = pair_at(table, pairs, rank - back, 1) - table->vaddr;

		if (!read_fde(table, offset, &cie, ret) ||
		    ret->range.start != pair_at(table, pairs, rank - back, 0))
			return HEADER_UNUSABLE;
		if (ret->range.start != 0 && range_holds(ret->range, vaddr))
			return HEADER_FOUND;
	}
	return HEADER_NOT_COVERED;
}

bool fde_find(struct fde_table *table, uint64_t vaddr, struct fde *ret)
{
	struct fde fde;
	enum header_answer answer = find_by_header(table, vaddr, &fde);

	if (answer == HEADER_FOUND)
		*ret = fde;
	if (answer != HEADER_UNUSABLE)
		return answer == HEADER_FOUND;
	if (!table->is_indexed)
		make_index(table);
	return find_in_index(table, vaddr, ret);
}
