#include "process/jit/fde.h"

#include <dwarf.h>

#include "process/private.h"

#define LIMIT_FRAME_RECORD_SIZE (16 * MIB)

// Enough for every field before a record's instructions.
#define RECORD_HEAD_SIZE 64

static uint64_t read_encoded(struct cursor *in, uint8_t encoding)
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

// `in` is after the CIE's id. Gives how its FDEs write addresses.
static bool parse_cie(struct cursor *in, uint8_t *ret)
{
	uint8_t version = cursor_u8(in), encoding = DW_EH_PE_absptr;
	const char *augmentation = cursor_string(in);

	if ((version != 1 && version != 3) || (*augmentation && *augmentation != 'z') ||
	    cursor_uleb(in) == 0 || cursor_sleb(in) == 0) // the alignment factors
		return false;
	version == 1 ? cursor_u8(in) : cursor_uleb(in); // the return address's column
	for (; *augmentation; augmentation++) {
		if (*augmentation == 'z')
			cursor_uleb(in);
		else if (*augmentation == 'R')
			encoding = cursor_u8(in);
		else if (*augmentation == 'P')
			read_encoded(in, cursor_u8(in));
		else if (*augmentation == 'L')
			cursor_u8(in);
	}
	*ret = encoding;
	return !in->failed;
}

// Leaves `ret` after the length field. Only dumped memory is read: a table in a file is a module's.
static uint64_t open_record(struct process *process, uint64_t addr, uint8_t *buffer,
			    struct cursor *ret)
{
	*ret = process_dumped_cursor(process, addr, buffer, RECORD_HEAD_SIZE);

	uint64_t size = 4 + (uint64_t)cursor_u32(ret);

	ret->failed |= size > LIMIT_FRAME_RECORD_SIZE;
	ret->bytes.size = MIN(ret->bytes.size, size);
	return size;
}

static bool load_cie(struct fde_reader *reader, uint64_t addr)
{
	uint8_t buffer[RECORD_HEAD_SIZE], encoding;
	struct cursor in;

	if (addr && addr == reader->last_cie)
		return true;
	open_record(reader->process, addr, buffer, &in);
	if (cursor_u32(&in) != 0 || !parse_cie(&in, &encoding))
		return false;
	reader->last_cie = addr;
	reader->last_encoding = encoding;
	return true;
}

static bool parse_fde(struct fde_reader *reader, struct cursor *in, uint64_t addr,
		      struct range *ret)
{
	uint8_t encoding = reader->last_encoding, relation = encoding & 0xf0;
	uint64_t base = relation == DW_EH_PE_pcrel ? addr + in->position : 0;

	ret->start = arch_wrap(reader->process->arch, base + read_encoded(in, encoding));
	return !__builtin_add_overflow(ret->start, read_encoded(in, encoding), &ret->end) &&
	       !in->failed && (relation == DW_EH_PE_pcrel || relation == DW_EH_PE_absptr);
}

struct eh_record eh_record_read(struct fde_reader *reader, uint64_t addr)
{
	uint8_t buffer[RECORD_HEAD_SIZE];
	struct cursor in;
	struct eh_record record = { .size = open_record(reader->process, addr, buffer, &in) };

	if (!in.failed && record.size == 4)
		return (struct eh_record){ .kind = RECORD_TERMINATOR };

	uint32_t distance = cursor_u32(&in);

	if (in.failed)
		return record;
	record.cie = distance ? addr + 4 - (uint64_t)sign_extend(distance, 32) : addr;
	if (!load_cie(reader, record.cie))
		return record;
	if (distance == 0)
		record.kind = RECORD_CIE;
	else if (parse_fde(reader, &in, addr, &record.code))
		record.kind = RECORD_FDE;
	return record;
}

// The CIE is copied to just before the FDE, which keeps its address, and so its relative pointers.
struct image *fde_image(struct fde_reader *reader, uint64_t addr)
{
	struct process *process = reader->process;
	struct eh_record fde = eh_record_read(reader, addr);

	if (fde.kind != RECORD_FDE)
		return NULL;

	uint64_t cie_size = eh_record_read(reader, fde.cie).size;
	size_t size = cie_size + fde.size + 4; // with a terminator
	AUTO_FREE uint8_t *table = NEW_ARRAY(uint8_t, size);

	if (process_read(process, fde.cie, table, cie_size) < cie_size ||
	    process_read(process, addr, table + cie_size, fde.size) < fde.size)
		return NULL;
	store_uint(table + cie_size + 4, 4, process->arch->format, cie_size + 4);
	return image_from_eh_frame(process->store, process->arch, (struct bytes){ table, size },
				   addr - cie_size);
}
