#include "image/cfi_cost.h"

#include <dwarf.h>

// The highest in use are POWER's, near 1,200.
#define MAX_REGISTER_NUMBER 2047
// Compilers remember one state at a time.
#define MAX_REMEMBERED_STATES 256

// r: a register that gets a rule; n: another LEB128 number; b: a block; a: an address; or a size.
static const char *const operands[DW_CFA_high_user + 1] = {
	[DW_CFA_set_loc] = "a",
	[DW_CFA_advance_loc1] = "1",
	[DW_CFA_advance_loc2] = "2",
	[DW_CFA_advance_loc4] = "4",
	[DW_CFA_offset_extended] = "rn",
	[DW_CFA_restore_extended] = "r",
	[DW_CFA_undefined] = "r",
	[DW_CFA_same_value] = "r",
	[DW_CFA_register] = "rn",
	[DW_CFA_def_cfa] = "nn",
	[DW_CFA_def_cfa_register] = "n",
	[DW_CFA_def_cfa_offset] = "n",
	[DW_CFA_def_cfa_expression] = "b",
	[DW_CFA_expression] = "rb",
	[DW_CFA_offset_extended_sf] = "rn",
	[DW_CFA_def_cfa_sf] = "nn",
	[DW_CFA_def_cfa_offset_sf] = "n",
	[DW_CFA_val_offset] = "rn",
	[DW_CFA_val_offset_sf] = "rn",
	[DW_CFA_val_expression] = "rb",
	[DW_CFA_MIPS_advance_loc8] = "8",
	[DW_CFA_GNU_args_size] = "n",
	[DW_CFA_GNU_negative_offset_extended] = "rn",
};

static void read_operand(struct cursor *in, char kind, size_t address_size)
{
	if (kind == 'a' || (kind >= '1' && kind <= '8')) {
		cursor_skip(in, kind == 'a' ? address_size : (size_t)(kind - '0'));
		return;
	}

	uint64_t number = cursor_uleb(in);

	if (kind == 'b')
		cursor_skip(in, number);
	if (kind == 'r' && number > MAX_REGISTER_NUMBER)
		in->failed = true;
}

static bool are_affordable(struct cursor in, size_t address_size)
{
	for (int remembered = 0; cursor_left(&in);) {
		uint8_t code = cursor_u8(&in);
		// The codes above the table hold an operand in their low bits.
		const char *kinds = code < ARRAY_SIZE(operands)	     ? operands[code]
				    : (code & 0xc0) == DW_CFA_offset ? "n"
								     : NULL;

		for (; kinds && *kinds; kinds++)
			read_operand(&in, *kinds, address_size);
		remembered += (code == DW_CFA_remember_state) - (code == DW_CFA_restore_state);
		if (remembered > MAX_REMEMBERED_STATES)
			return false;
	}
	return !in.failed;
}

bool cfi_is_affordable(const struct fde *fde, struct byte_format format)
{
	return fde->return_column <= MAX_REGISTER_NUMBER &&
	       are_affordable(cursor_over(fde->cie_instructions, format), fde->address_size) &&
	       are_affordable(cursor_over(fde->instructions, format), fde->address_size);
}
