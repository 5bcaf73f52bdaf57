#include "process/jit/fde.h"

#include "image/fde.h"
#include "process/private.h"

#define MAX_FRAME_RECORD_SIZE (16 * MIB)

// Enough for every field before a record's instructions.
#define RECORD_HEAD_SIZE 64

// The search for registries tries any pointer, so a CIE must show more than an id of zero.
static bool parse_cie(struct cursor *in, uint8_t *ret_encoding)
{
	struct cursor fields = *in;
	uint8_t version = cursor_u8(&fields);

	cursor_string(&fields); // the augmentation, which is followed by the two alignment factors
	return (version == 1 || version == 3) && cursor_uleb(&fields) && cursor_sleb(&fields) &&
	       fde_cie_encoding(in, ret_encoding);
}

// Leaves `ret` after the length field. Only dumped memory is read: a table in a file is a module's.
static uint64_t open_record(struct process *process, uint64_t addr, uint8_t *buffer,
			    struct cursor *ret)
{
	*ret = process_dumped_cursor(process, addr, buffer, RECORD_HEAD_SIZE);

	uint64_t size = 4 + (uint64_t)cursor_u32(ret);

	ret->failed |= size > MAX_FRAME_RECORD_SIZE;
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
	else if (fde_read_range(&in, reader->last_encoding, addr, &record.code))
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
