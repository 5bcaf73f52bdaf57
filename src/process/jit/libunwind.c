// libunwind's _U_dyn_register: a list of procedures with names, and of tables of FDEs.
#include "process/jit/registry.h"

#define REGISTRY "libunwind"

enum {
	FORMAT_PROCEDURE,
	FORMAT_TABLE,
	FORMAT_REMOTE_TABLE,
	FORMAT_ARM_EXIDX,
	FORMAT_IP_OFFSET,
};

// Two 32-bit offsets from the table's base: to the code and to its FDE.
#define TABLE_ENTRY_SIZE 8

struct dyn_info {
	uint64_t next, previous;
	struct range code;
	uint32_t format;
	// Since libunwind 1.6 a load offset comes first. Then a name, and for a table its base, its
	// length in words and its address.
	uint64_t details[5];
};

static bool read_info(struct process *process, uint64_t addr, struct dyn_info *ret)
{
	uint8_t buffer[11 * sizeof(uint64_t)];
	struct cursor in = process_dumped_cursor(process, addr, buffer, sizeof(buffer));

	ret->next = cursor_word(&in);
	ret->previous = cursor_word(&in);
	ret->code.start = cursor_word(&in);
	ret->code.end = cursor_word(&in);
	cursor_word(&in); // the global pointer
	ret->format = cursor_u32(&in);
	cursor_u32(&in); // padding

	bool is_valid = !in.failed && ret->format <= FORMAT_IP_OFFSET &&
			ret->code.start < ret->code.end &&
			process_is_code(process, ret->code.start);

	for (size_t i = 0; i < ARRAY_SIZE(ret->details); i++)
		ret->details[i] = cursor_word(&in);
	return is_valid;
}

// False unless the first entry leads to an FDE.
static bool index_table(struct jit *jit, const uint64_t *details)
{
	struct process *process = jit->process;
	uint64_t base = details[1], table = details[3];
	uint64_t count = details[2] * process->arch->format.word_size / TABLE_ENTRY_SIZE;

	for (uint64_t i = 0; i < count && jit_count_record(jit); i++) {
		uint8_t buffer[4];
		struct cursor in = process_dumped_cursor(process, table + i * TABLE_ENTRY_SIZE + 4,
							 buffer, sizeof(buffer));
		uint64_t fde =
			arch_wrap(process->arch, base + (uint64_t)sign_extend(cursor_u32(&in), 32));
		struct eh_record record = eh_record_read(&jit->fde_reader, fde);

		if (in.failed || record.kind != RECORD_FDE)
			return i > 0;
		jit_index_add(&jit->fdes, record.code, fde);
	}
	return count > 0;
}

// A table's name is that of the whole region, so it names no function.
static void index_info(struct jit *jit, const struct dyn_info *info)
{
	if (info->format == FORMAT_PROCEDURE) {
		// A procedure has no load offset, so a first word that is set is the older
		// layout's.
		uint64_t name = info->details[0] ? info->details[0] : info->details[1];

		if (name)
			jit_index_add(&jit->names, info->code, name);
	} else if (info->format != FORMAT_ARM_EXIDX && !index_table(jit, info->details + 1)) {
		index_table(jit, info->details);
	}
}

// The slot follows a version, which no release sets, and a count of changes.
static bool has_shape(struct jit *jit, struct jit_slot slot)
{
	uint8_t buffer[8];
	struct cursor in =
		process_dumped_cursor(jit->process, slot.addr - 8, buffer, sizeof(buffer));
	uint32_t version = cursor_u32(&in), generation = cursor_u32(&in);

	return version == 0 && generation != 0;
}

static void read_list(struct jit *jit, struct jit_slot slot)
{
	struct dyn_info info;

	if (!read_info(jit->process, slot.value, &info) || info.previous != 0 ||
	    process_module_at(jit->process, info.code.start))
		return;
	for (uint64_t addr = slot.value; addr; addr = info.next) {
		enum jit_visit visit = jit_visit(jit, addr);

		if (visit == VISIT_KNOWN)
			return;
		if (visit == VISIT_LOOP || !read_info(jit->process, addr, &info)) {
			jit_warn_damaged(jit, REGISTRY);
			return;
		}
		index_info(jit, &info);
	}
}

const struct jit_registry jit_libunwind = { "_U_dyn_register", has_shape, read_list };
