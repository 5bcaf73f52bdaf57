// LLVM's libunwind keeps registered FDEs in DwarfFDECache: an array, with pointers to its start, to
// the end of what is used, and to its end.
#include "process/jit/registry.h"

#define REGISTRY "LLVM libunwind"
#define ENTRY_WORDS 4 // group, start, end, FDE
#define FIRST_CAPACITY 64
// The three pointers lie together, in an order that the linker chooses.
#define NEIGHBOURS 5

// The array grows fourfold.
static bool is_capacity(uint64_t count)
{
	return count >= FIRST_CAPACITY && powerof2(count) && __builtin_ctzll(count) % 2 == 0;
}

// How many entries are used, if the slot points to the array's start; else 0.
static uint64_t used_count(struct process *process, struct jit_slot slot)
{
	size_t word = process->arch->format.word_size, entry_size = ENTRY_WORDS * word;
	uint8_t buffer[NEIGHBOURS * sizeof(uint64_t)];
	struct cursor in = process_dumped_cursor(process, slot.addr - NEIGHBOURS / 2 * word, buffer,
						 NEIGHBOURS * word);
	uint64_t counts[NEIGHBOURS];

	for (size_t i = 0; i < NEIGHBOURS; i++) {
		uint64_t size = cursor_word(&in) - slot.value;

		counts[i] = size % entry_size == 0 && size <= UINT32_MAX ? size / entry_size : 0;
	}
	for (size_t end = 0; end < NEIGHBOURS; end++) {
		for (size_t used = 0; used < NEIGHBOURS && is_capacity(counts[end]); used++) {
			if (used != end && counts[used] && counts[used] <= counts[end])
				return counts[used];
		}
	}
	return 0;
}

static bool has_shape(struct jit *jit, struct jit_slot slot)
{
	return used_count(jit->process, slot) != 0;
}

static void read_array(struct jit *jit, struct jit_slot slot)
{
	struct process *process = jit->process;
	size_t entry_size = ENTRY_WORDS * process->arch->format.word_size;
	size_t known = jit->fdes.entries.count;
	uint64_t count = used_count(process, slot);

	for (uint64_t i = 0; i < count && jit_count_record(jit); i++) {
		uint8_t buffer[ENTRY_WORDS * sizeof(uint64_t)];
		struct cursor in = process_dumped_cursor(process, slot.value + i * entry_size,
							 buffer, entry_size);

		cursor_word(&in); // the group

		uint64_t start = cursor_word(&in), end = cursor_word(&in), fde = cursor_word(&in);

		// The same array caches what was found in modules' own tables.
		if (process_module_at(process, start))
			continue;

		struct eh_record record = eh_record_read(&jit->fde_reader, fde);

		if (record.kind != RECORD_FDE || record.code.start != start ||
		    record.code.end != end) {
			if (jit->fdes.entries.count > known)
				jit_warn_damaged(jit, REGISTRY);
			return;
		}
		jit_index_add(&jit->fdes, record.code, fde);
	}
}

const struct jit_registry jit_llvm = { "__register_frame", has_shape, read_array };
