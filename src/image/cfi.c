// libdw is shown an ELF file that holds just one CIE and one FDE. So it never searches or inflates
// anything, and its default rules, which are wrong for x86-64 and cannot be told from stated ones,
// can be overridden by instructions put before the CIE's own.
#include "image/cfi.h"

#include <dwarf.h>

#include "files/elf_shell.h"
#include "image/cfi_cost.h"

// The largest real entries are a few hundred KiB.
#define MAX_ENTRY_SIZE MIB
// A register that the entry does not mention appears to be held in this one, which no ABI has.
#define UNMENTIONED 16383
// Two lengths, two ids, and an instruction of five bytes for each slot and the return address.
#define ROOM_FOR_ADDITIONS (16 + 5 * (REG_SLOTS + 1))

struct writer {
	uint8_t *data;
	size_t size;
	struct byte_format format;
};

static void put_bytes(struct writer *out, struct bytes bytes)
{
	if (bytes.size)
		memcpy(out->data + out->size, bytes.data, bytes.size);
	out->size += bytes.size;
}

static void put(struct writer *out, uint64_t value, size_t size)
{
	store_uint(out->data + out->size, size, out->format, value);
	out->size += size;
}

static void put_two_byte_uleb(struct writer *out, uint64_t value)
{
	put(out, 0x80 | (value & 0x7f), 1);
	put(out, value >> 7, 1);
}

static void put_unmentioned(struct writer *out, uint64_t column)
{
	put(out, DW_CFA_register, 1);
	put_two_byte_uleb(out, column);
	put_two_byte_uleb(out, UNMENTIONED);
}

static uint64_t column_of(const struct arch *arch, int slot)
{
	return slot == REG_EXTRA ? arch->extra_column : (uint64_t)slot;
}

static struct shell_section write_eh_frame(const struct arch *arch, const struct fde *fde,
					   uint8_t *data)
{
	struct writer out = { data, 0, arch->format }, length = out;

	put(&out, 0, 8); // length and id
	put_bytes(&out, fde->cie_preamble);
	for (int slot = 0; slot <= REG_EXTRA; slot++)
		put_unmentioned(&out, column_of(arch, slot));
	put_unmentioned(&out, fde->return_column);
	put_bytes(&out, fde->cie_instructions);
	put(&length, out.size - 4, 4);

	put(&out, 4 + fde->body.size, 4);
	put(&out, out.size, 4); // back to the CIE

	// The entry keeps its address, so that its relative pointers hold.
	uint64_t vaddr = fde->body_vaddr - out.size;

	put_bytes(&out, fde->body);
	return (struct shell_section){ ".eh_frame", { data, out.size }, vaddr };
}

struct compiler {
	const struct arch *arch;
	struct arena *arena;
	Dwarf_Frame *frame;
};

// As an address or a value, the operations come to `base` + `offset`; REG_NONE stands for the CFA.
static bool is_simple_sum(const struct arch *arch, const Dwarf_Op *ops, size_t count,
			  struct recovery *sum)
{
	bool has_cfa = count && ops[0].atom == DW_OP_call_frame_cfa;
	const Dwarf_Op *op = &ops[has_cfa];

	sum->base = REG_NONE;
	if (count != 1U + has_cfa)
		return has_cfa && count == 1;
	if (has_cfa && op->atom == DW_OP_plus_uconst) {
		sum->offset = sign_extend(op->number, 8U * arch->format.word_size);
		return true;
	}
	if (op->atom == DW_OP_bregx) {
		sum->base = (int8_t)arch_slot(arch, op->number);
		sum->offset = (int64_t)op->number2;
	} else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
		sum->base = (int8_t)arch_slot(arch, (uint64_t)(op->atom - DW_OP_breg0));
		sum->offset = (int64_t)op->number;
	}
	return sum->base != REG_NONE;
}

static struct recovery translate(const struct compiler *compiler, const Dwarf_Op *ops, size_t count,
				 bool is_value)
{
	struct recovery recovery = { 0 };

	if (is_simple_sum(compiler->arch, ops, count, &recovery)) {
		if (recovery.base == REG_NONE)
			recovery.kind = is_value ? RECOVER_CFA_PLUS : RECOVER_AT_CFA;
		else
			recovery.kind = is_value ? RECOVER_REGISTER_PLUS : RECOVER_AT_REGISTER;
		return recovery;
	}
	recovery.kind = is_value ? RECOVER_EXPRESSION_VALUE : RECOVER_AT_EXPRESSION;
	// Cut to nothing, one that is too long fails when it is evaluated.
	recovery.op_count = count <= UINT16_MAX ? (uint16_t)count : 0;
	recovery.ops = arena_copy(compiler->arena, ops, recovery.op_count, sizeof(*ops));
	return recovery;
}

enum column_state {
	COLUMN_UNMENTIONED,
	COLUMN_SAME,
	COLUMN_STATED, // which may be as undefined
	COLUMN_LOST,   // invalid, or held in a register that is not tracked
};

static enum column_state read_column(const struct compiler *compiler, uint64_t column,
				     struct recovery *ret)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	*ret = (struct recovery){ .kind = RECOVER_UNDEFINED };
	if (dwarf_frame_register(compiler->frame, (int)column, room, &ops, &count) != 0)
		return COLUMN_LOST;
	if (count == 0)
		return ops ? COLUMN_STATED : COLUMN_SAME;
	if (count == 1 && ops[0].atom == DW_OP_regx) {
		int base = arch_slot(compiler->arch, ops[0].number);

		if (base == REG_NONE)
			return ops[0].number == UNMENTIONED ? COLUMN_UNMENTIONED : COLUMN_LOST;
		*ret = (struct recovery){ .kind = RECOVER_REGISTER_PLUS, .base = (int8_t)base };
		return COLUMN_STATED;
	}

	bool is_value = ops[count - 1].atom == DW_OP_stack_value;

	*ret = translate(compiler, ops, count - is_value, is_value);
	return COLUMN_STATED;
}

static bool read_return_address(const struct compiler *compiler, uint64_t column,
				struct recovery *ret)
{
	const struct arch *arch = compiler->arch;
	enum column_state state = read_column(compiler, column, ret);
	int slot = arch_slot(arch, column);

	if (state == COLUMN_STATED || state == COLUMN_LOST || arch->link == REG_NONE)
		return state == COLUMN_STATED;
	ret->kind = RECOVER_REGISTER_PLUS;
	ret->base = (int8_t)(slot == REG_NONE ? arch->link : slot);
	return true;
}

// False where a rule says the same by not listing the register.
static bool read_register(const struct compiler *compiler, int slot, bool is_signal_frame,
			  struct recovery *ret)
{
	const struct arch *arch = compiler->arch;

	// A table may say where sp was saved too, but that can be a register which the core lacks.
	if (slot == arch->sp && arch->cfa_above_sp && !is_signal_frame) {
		*ret = (struct recovery){ RECOVER_CFA_PLUS, (int8_t)slot,
					  .offset = -arch->cfa_above_sp };
		return true;
	}

	enum column_state state = read_column(compiler, column_of(arch, slot), ret);
	bool is_kept = arch->callee_saved & BIT(slot);

	ret->slot = (int8_t)slot;
	if (state == COLUMN_UNMENTIONED)
		return false;
	if (state == COLUMN_SAME) {
		ret->kind = RECOVER_REGISTER_PLUS;
		ret->base = (int8_t)slot;
		return !is_kept;
	}
	if (slot == arch->sp && ret->kind == RECOVER_CFA_PLUS)
		return ret->offset != 0;
	// A frame that keeps sp where it cannot be read must not be taken for one at the CFA.
	return ret->kind != RECOVER_UNDEFINED || is_kept ||
	       (slot == arch->sp && state == COLUMN_LOST);
}

static const struct rule *read_rule(const struct compiler *compiler, uint64_t return_column)
{
	const struct arch *arch = compiler->arch;
	struct recovery registers[REG_SLOTS];
	struct rule head = { 0 };
	Dwarf_Op *ops;
	size_t count;

	dwarf_frame_info(compiler->frame, NULL, NULL, &head.is_signal_frame);
	if (!read_return_address(compiler, return_column, &head.return_address))
		return NULL;
	if (dwarf_frame_cfa(compiler->frame, &ops, &count) == 0 && count)
		head.cfa = translate(compiler, ops, count, true);
	else if (head.return_address.kind != RECOVER_UNDEFINED)
		return NULL;
	for (int slot = 0; slot < REG_SLOTS; slot++) {
		uint64_t column = column_of(arch, slot);

		if (column != return_column && arch_slot(arch, column) == slot)
			head.count += read_register(compiler, slot, head.is_signal_frame,
						    &registers[head.count]);
	}
	return rule_copy(&head, registers, compiler->arena);
}

const struct rule *cfi_compile(const struct arch *arch, const struct fde *fde, uint64_t vaddr,
			       struct arena *arena)
{
	size_t size = fde->cie_preamble.size + fde->cie_instructions.size + fde->body.size;

	if (size > MAX_ENTRY_SIZE || !cfi_is_affordable(fde, arch->format))
		return NULL;

	AUTO_FREE uint8_t *data = NEW_ARRAY(uint8_t, size + ROOM_FOR_ADDITIONS);
	struct shell_section section = write_eh_frame(arch, fde, data);
	struct elf_shell *shell = elf_shell_open(arch->machine, arch->format, &section, 1);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf_shell_handle(shell));
	struct compiler compiler = { .arch = arch, .arena = arena };
	const struct rule *rule = NULL;

	if (dwarf_cfi_addrframe(cfi, vaddr, &compiler.frame) == 0) {
		rule = read_rule(&compiler, fde->return_column);
		free(compiler.frame);
	}
	dwarf_cfi_end(cfi);
	elf_shell_close(shell);
	return rule;
}
