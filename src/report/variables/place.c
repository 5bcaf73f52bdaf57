#include "report/variables/place.h"

#include <dwarf.h>

// Callers that are asked for one variable's value, where each only passed its own argument on.
#define MAX_ENTRY_VALUE_CALLERS 8

static void piece_in_register(const struct variable_frame *frame, uint64_t column,
			      struct piece *piece)
{
	const struct arch *arch = frame->process->arch;
	const struct float_regs *floats = &arch->float_regs;
	uint64_t index = column - floats->first_column;

	if (index < floats->count && floats->widens_floats && piece->size == sizeof(float)) {
		piece->availability = VALUE_UNSUPPORTED;
	} else if (index < floats->count) {
		index = floats->order ? floats->order[index] : index;
		piece->kind = PIECE_BYTES;
		piece->bytes = bytes_slice(frame->float_regs, floats->offset + index * floats->size,
					   floats->size);
		piece->availability = piece->bytes.data ? VALUE_KNOWN : VALUE_NOT_SAVED;
	} else if (variable_frame_register(frame, column, &piece->number)) {
		piece->kind = PIECE_NUMBER;
	} else {
		piece->availability = frame->frame->is_exact ? VALUE_UNSUPPORTED : VALUE_NOT_SAVED;
	}
}

// The first row of a function's line table covers its prologue.
static bool is_in_prologue(const struct variable_frame *frame)
{
	Dwarf_Addr entry;
	uint64_t row = 0;

	return frame->frame->is_exact && dwarf_entrypc(frame->scopes.dies, &entry) == 0 &&
	       debuginfo_line(frame->info, frame->vaddr, &row).line && row == entry;
}

// Without a location list, DWARF names a slot of the frame even before anything is stored there.
// Only a slot above the CFA, which the caller filled, can then be trusted.
static bool is_unfilled_slot(const struct variable_frame *frame, struct description what,
			     uint64_t addr)
{
	Dwarf_Block block;

	if (what.ops->atom != DW_OP_fbreg || dwarf_formblock(what.attribute, &block) != 0 ||
	    !is_in_prologue(frame))
		return false;
	// clang's frame base is a register that the prologue sets up.
	return !frame->has_cfa || frame->frame_base != frame->cfa || addr < frame->cfa;
}

static struct piece piece_of(const struct variable_frame *frame, struct description what,
			     uint64_t size)
{
	struct piece piece = { .size = size };
	Dwarf_Block block;
	uint64_t column;

	if (what.count == 0) {
		piece.availability = VALUE_OPTIMISED_OUT;
	} else if (description_is_register(what.ops, what.count, &column)) {
		piece_in_register(frame, column, &piece);
	} else if (what.ops->atom == DW_OP_implicit_value) {
		piece.kind = PIECE_BYTES;
		if (dwarf_getlocation_implicit_value(what.attribute, what.ops, &block) == 0)
			piece.bytes = (struct bytes){ block.data, block.length };
	} else {
		if (what.ops[what.count - 1].atom == DW_OP_stack_value) {
			piece.kind = PIECE_NUMBER;
			what.count--;
		}
		piece.availability = description_evaluate(frame, what, &piece.number);
		if (piece.availability == VALUE_KNOWN && piece.kind == PIECE_MEMORY &&
		    is_unfilled_slot(frame, what, piece.number))
			piece.availability = VALUE_NOT_YET_SET;
	}
	// Registers and the expression machine hold a word.
	if (piece.kind == PIECE_NUMBER && piece.availability == VALUE_KNOWN &&
	    size > frame->process->arch->format.word_size)
		piece.availability = VALUE_UNSUPPORTED;
	return piece;
}

static struct piece piece_of_constant(Dwarf_Attribute *attribute, uint64_t size)
{
	struct piece piece = { .size = size, .kind = PIECE_BYTES };
	Dwarf_Block block;
	const char *text;

	if (dwarf_formblock(attribute, &block) == 0)
		piece.bytes = (struct bytes){ block.data, block.length };
	else if ((text = dwarf_formstring(attribute)))
		piece.bytes = (struct bytes){ (const uint8_t *)text, strlen(text) + 1 };
	else if (size <= sizeof(piece.number) && dwarf_formudata(attribute, &piece.number) == 0)
		piece.kind = PIECE_NUMBER;
	return piece;
}

static void add_pieces(const struct variable_frame *frame, struct description all, uint64_t size,
		       struct place *place)
{
	struct description part = all;

	for (const Dwarf_Op *op = all.ops; op < all.ops + all.count; op++) {
		if (op->atom != DW_OP_piece && op->atom != DW_OP_bit_piece)
			continue;
		if (op->atom == DW_OP_bit_piece || place->count == MAX_VARIABLE_PIECES - 1) {
			place->pieces[place->count++] =
				(struct piece){ UINT64_MAX, .availability = VALUE_UNSUPPORTED };
			return;
		}
		part.count = (size_t)(op - part.ops);
		place->pieces[place->count++] = piece_of(frame, part, op->number);
		part.ops = op + 1;
	}
	if (place->count == 0)
		place->pieces[place->count++] = piece_of(frame, all, size);
}

void place_of_variable(const struct variable_frame *frame, Dwarf_Die *variable, uint64_t size,
		       struct place *ret)
{
	int callers_left = MAX_ENTRY_VALUE_CALLERS;
	struct description what = { .callers_left = &callers_left };
	Dwarf_Attribute attribute;

	ret->process = frame->process;
	ret->count = 0;
	size = size ? size : UINT64_MAX;
	if (dwarf_attr_integrate(variable, DW_AT_const_value, &attribute)) {
		ret->pieces[ret->count++] = piece_of_constant(&attribute, size);
		return;
	}

	enum availability availability = description_find(
		frame, dwarf_attr_integrate(variable, DW_AT_location, &attribute), &what);

	if (availability == VALUE_KNOWN)
		add_pieces(frame, what, size, ret);
	else
		ret->pieces[ret->count++] = (struct piece){ size, .availability = availability };
}

void place_in_memory(struct process *process, uint64_t addr, struct place *ret)
{
	ret->process = process;
	ret->count = 1;
	ret->pieces[0] = (struct piece){ UINT64_MAX, .kind = PIECE_MEMORY, .number = addr };
}

bool place_is_optimised_out(const struct place *place)
{
	for (size_t i = 0; i < place->count; i++) {
		if (place->pieces[i].availability != VALUE_OPTIMISED_OUT)
			return false;
	}
	return true;
}

static enum availability piece_read(struct process *process, const struct piece *piece,
				    uint64_t offset, uint8_t *buffer, size_t size)
{
	if (piece->availability != VALUE_KNOWN)
		return piece->availability;
	if (piece->kind == PIECE_MEMORY)
		return process_read(process, piece->number + offset, buffer, size) == size
			       ? VALUE_KNOWN
			       : VALUE_NOT_DUMPED;
	if (piece->kind == PIECE_BYTES) {
		if (bytes_slice(piece->bytes, offset, size).size != size)
			return VALUE_UNSUPPORTED;
		memcpy(buffer, piece->bytes.data + offset, size);
		return VALUE_KNOWN;
	}
	for (uint64_t at = offset; at < offset + size; at++) {
		uint64_t weight = process->arch->format.big_endian ? piece->size - 1 - at : at;

		*buffer++ = (uint8_t)(piece->number >> 8 * weight);
	}
	return VALUE_KNOWN;
}

enum availability place_read(const struct place *place, uint64_t offset, void *buffer, size_t size)
{
	uint8_t *out = buffer;

	for (const struct piece *piece = place->pieces;
	     piece < place->pieces + place->count && size; piece++) {
		if (offset >= piece->size) {
			offset -= piece->size;
			continue;
		}

		size_t taken = (size_t)MIN(size, piece->size - offset);
		enum availability availability =
			piece_read(place->process, piece, offset, out, taken);

		if (availability != VALUE_KNOWN)
			return availability;
		out += taken;
		size -= taken;
		offset = 0;
	}
	// A compiler leaves out the last pieces if they are gone.
	return size ? VALUE_OPTIMISED_OUT : VALUE_KNOWN;
}
