#include "image/exidx.h"

#include "arch/arm.h"
#include "image/private.h"

#define ENTRY_SIZE 8
#define CANNOT_UNWIND 1
#define IS_COMPACT 0x80000000
#define MOST_OPCODES (3 + 4 * 255) // all that a count of one byte allows

struct table {
	struct bytes bytes;
	uint64_t vaddr;
};

static uint32_t word_in(struct table table, size_t offset)
{
	struct cursor in = cursor_over(table.bytes, arch_arm.format);

	cursor_seek(&in, offset);
	return cursor_u32(&in);
}

// An address, stored as 31 bits that count from their own place.
static uint64_t address_in(struct table table, size_t offset)
{
	return (uint32_t)(table.vaddr + offset + (uint64_t)sign_extend(word_in(table, offset), 31));
}

static uint64_t start_of(struct table index, size_t entry)
{
	return address_in(index, entry * ENTRY_SIZE) & ~UINT64_C(1);
}

// `ret_data` starts at the entry's second word.
static bool find_entry(struct image *image, uint64_t vaddr, struct range *ret,
		       struct table *ret_data)
{
	GElf_Phdr header;

	if (!image->arch->unwind_index || !image->binary ||
	    !elf_file_segment_of_type(image->binary, image->arch->unwind_index, &header))
		return false;

	struct table index = { bytes_slice(image_view(image, header.p_vaddr), 0, header.p_filesz),
			       header.p_vaddr };
	size_t count = index.bytes.size / ENTRY_SIZE, low = 0;

	for (size_t high = count; low < high;) {
		size_t middle = (low + high) / 2;

		if (start_of(index, middle) <= vaddr)
			low = middle + 1;
		else
			high = middle;
	}

	size_t data = low * ENTRY_SIZE - 4;

	if (low == 0 || word_in(index, data) == CANNOT_UNWIND)
		return false;

	uint64_t start = start_of(index, low - 1);

	*ret = (struct range){ start, low < count ? start_of(index, low)
						  : start + image_view(image, start).size };
	*ret_data = (struct table){ bytes_slice(index.bytes, data, 4), index.vaddr + data };
	return range_holds(*ret, vaddr);
}

bool exidx_entry_at(struct image *image, uint64_t vaddr, struct range *ret)
{
	struct table data;

	return find_entry(image, vaddr, ret, &data);
}

// The opcodes fill each word from its top, after a header. Returns how many there are, or 0.
static size_t read_opcodes(struct table data, uint8_t ret[MOST_OPCODES])
{
	uint32_t first = word_in(data, 0);
	size_t header = 1, words = 1, count = 0;

	if (!(first & IS_COMPACT)) {
		// The personality routines of gcc and clang all have a count, then opcodes.
		data.bytes = bytes_slice(data.bytes, 4, SIZE_MAX);
		words += word_in(data, 0) >> 24;
	} else if (first >> 24 == 0x81 || first >> 24 == 0x82) {
		header = 2;
		words += insn_bits(first, 16, 8);
	} else if (first >> 24 != 0x80) {
		return 0;
	}
	if (4 * words > data.bytes.size)
		return 0;
	for (size_t i = header; i < 4 * words; i++)
		ret[count++] = (uint8_t)(word_in(data, i - i % 4) >> 8 * (3 - i % 4));
	return count;
}

const struct rule *exidx_rule_at(struct image *image, uint64_t vaddr)
{
	uint8_t opcodes[MOST_OPCODES];
	struct range entry;
	struct table data;

	if (!find_entry(image, vaddr, &entry, &data))
		return NULL;
	if (!(word_in(data, 0) & IS_COMPACT)) {
		data.vaddr = address_in(data, 0);
		data.bytes = image_view(image, data.vaddr);
	}

	size_t count = read_opcodes(data, opcodes);

	return count ? exidx_compile((struct bytes){ opcodes, count }, &image->arena) : NULL;
}

// The opcodes move a virtual sp, and pop registers from it.
struct undoing {
	struct recovery sp;
	struct recovery popped[ARM_PC + 1];
};

static void pop(struct undoing *state, uint32_t list)
{
	bool pops_sp = list & BIT(ARM_SP);

	for (; list; list &= list - 1, state->sp.offset += 4) {
		int8_t slot = (int8_t)__builtin_ctz(list);

		state->popped[slot] = (struct recovery){ RECOVER_AT_REGISTER, slot, state->sp.base,
							 .offset = state->sp.offset };
	}
	if (pops_sp)
		state->sp = state->popped[ARM_SP];
}

// How far an opcode that pops no general register moves sp; 0 if it is no such opcode.
static int64_t distance_of(uint8_t opcode, struct cursor *in)
{
	int64_t count = (opcode & 7) + 1;

	switch (opcode) {
	case 0x00 ... 0x7f:
		return ((int64_t)(opcode & 0x3f) + 1) * (opcode & 0x40 ? -4 : 4);
	case 0xb2:
		return 0x204 + 4 * (int64_t)(uint32_t)cursor_uleb(in);
	case 0xb3: // fstmfdx stores a word more
		return 8 * ((int64_t)(cursor_u8(in) & 15) + 1) + 4;
	case 0xb8 ... 0xbf:
		return 8 * count + 4;
	case 0xc0 ... 0xc5:
	case 0xd0 ... 0xd7:
		return 8 * count;
	case 0xc6:
	case 0xc8 ... 0xc9:
		return 8 * ((int64_t)(cursor_u8(in) & 15) + 1);
	case 0xc7:
		return 4 * (int64_t)__builtin_popcount(cursor_u8(in) & 15);
	default:
		return 0;
	}
}

static bool undo(struct undoing *state, uint8_t opcode, struct cursor *in)
{
	int8_t low = opcode & 15;
	uint32_t list;

	if (opcode >> 4 == 8) {
		list = (uint32_t)low << 12 | (uint32_t)cursor_u8(in) << 4;
	} else if (opcode >> 4 == 9) {
		state->sp = (struct recovery){ RECOVER_REGISTER_PLUS, .base = low };
		return low != ARM_SP && low != ARM_PC &&
		       state->popped[low].kind == RECOVER_UNDEFINED;
	} else if (opcode >> 4 == 0xa) {
		list = (uint32_t)((BIT(5 + (low & 7)) - BIT(4)) | (low & 8 ? BIT(ARM_LR) : 0));
	} else if (opcode == 0xb1) {
		list = cursor_u8(in);
		list = list < 16 ? list : 0;
	} else {
		int64_t distance = distance_of(opcode, in);

		state->sp.offset += distance;
		return distance != 0;
	}
	pop(state, list);
	return list != 0;
}

const struct rule *exidx_compile(struct bytes opcodes, struct arena *arena)
{
	struct cursor in = cursor_over(opcodes, arch_arm.format);
	struct undoing state = { .sp = { RECOVER_REGISTER_PLUS, .base = ARM_SP } };
	uint8_t opcode;

	while (cursor_left(&in) && (opcode = cursor_u8(&in)) != 0xb0) {
		// Nothing can follow once sp itself has been popped.
		if (state.sp.kind != RECOVER_REGISTER_PLUS || !undo(&state, opcode, &in) ||
		    in.failed)
			return NULL;
	}

	struct rule head = { .cfa = state.sp,
			     .return_address = { RECOVER_REGISTER_PLUS, .base = ARM_LR },
			     .is_for_calls = true };
	struct recovery registers[ARM_PC + 1];

	for (int slot = 0; slot <= ARM_PC; slot++) {
		if (state.popped[slot].kind == RECOVER_UNDEFINED)
			continue;
		if (slot >= ARM_LR)
			head.return_address = state.popped[slot];
		else if (arch_arm.callee_saved & BIT(slot))
			registers[head.count++] = state.popped[slot];
	}
	return rule_copy(&head, registers, arena);
}
