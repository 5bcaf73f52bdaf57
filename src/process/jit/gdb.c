// GDB's JIT interface: __jit_debug_descriptor heads a list of ELF objects in memory.
#include "base/limits.h"
#include "process/jit/registry.h"

#define REGISTRY "GDB JIT"
#define LAST_ACTION 2 // JIT_UNREGISTER_FN

struct code_entry {
	uint64_t next, previous, object, size;
};

static bool read_entry(struct process *process, uint64_t addr, struct code_entry *ret)
{
	uint8_t buffer[4 * sizeof(uint64_t)], magic[SELFMAG];
	struct cursor in = process_dumped_cursor(process, addr, buffer, sizeof(buffer));

	ret->next = cursor_word(&in);
	ret->previous = cursor_word(&in);
	ret->object = cursor_word(&in);

	struct cursor aligned = in;

	// The size has 64 bits, which i386 aligns to 4 bytes and other 32-bit ABIs to 8.
	ret->size = cursor_u64(&in);
	if (ret->size > LIMIT_JIT_OBJECT_SIZE && aligned.position % 8) {
		cursor_skip(&aligned, 4);
		ret->size = cursor_u64(&aligned);
	}
	return !in.failed && ret->size >= sizeof(Elf32_Ehdr) &&
	       ret->size <= LIMIT_JIT_OBJECT_SIZE &&
	       elf_has_magic(process_dumped_cursor(process, ret->object, magic, SELFMAG).bytes);
}

static struct cursor part_of(struct process *process, const struct code_entry *entry,
			     uint64_t offset, void *buffer, size_t size)
{
	size = offset < entry->size ? MIN(size, entry->size - offset) : 0;
	return process_dumped_cursor(process, entry->object + offset, buffer, size);
}

// The compiler has put the run-time address of each section in its header.
static void index_sections(struct jit *jit, const struct code_entry *entry,
			   const struct elf_header *header, uint64_t value)
{
	for (size_t i = 0; i < header->section_count && jit_count_record(jit); i++) {
		uint8_t buffer[sizeof(Elf64_Shdr)];
		struct cursor in = part_of(jit->process, entry,
					   header->section_offset + i * header->section_size,
					   buffer, sizeof(buffer));
		struct section_header section;

		if (section_header_next(&in, &section) && (section.flags & SHF_EXECINSTR) &&
		    section.addr)
			jit_index_add(&jit->objects,
				      (struct range){ section.addr, section.addr + section.size },
				      value);
	}
}

static void index_object(struct jit *jit, uint64_t addr, const struct code_entry *entry)
{
	uint8_t buffer[sizeof(Elf64_Ehdr)];
	struct elf_header header;

	if (!elf_header_parse(part_of(jit->process, entry, 0, buffer, sizeof(buffer)).bytes,
			      &header))
		return;
	index_sections(jit, entry, &header, ~(uint64_t)jit->object_entries.count);
	vec_push(&jit->object_entries, addr);
}

// The slot is the descriptor's last field: version, action, relevant entry, first entry.
static bool has_shape(struct jit *jit, struct jit_slot slot)
{
	struct process *process = jit->process;
	uint8_t buffer[8];
	struct cursor in = process_dumped_cursor(
		process, slot.addr - process->arch->format.word_size - 8, buffer, sizeof(buffer));

	return cursor_u32(&in) == 1 && cursor_u32(&in) <= LAST_ACTION;
}

static void read_list(struct jit *jit, struct jit_slot slot)
{
	struct code_entry entry;

	for (uint64_t addr = slot.value; addr; addr = entry.next) {
		bool is_valid = read_entry(jit->process, addr, &entry);

		if (!is_valid && addr == slot.value)
			return;

		enum jit_visit visit = jit_visit(jit, addr);

		if (visit == VISIT_LOOP || !is_valid)
			jit_warn_damaged(jit, REGISTRY);
		if (visit != VISIT_FIRST || !is_valid)
			return;
		index_object(jit, addr, &entry);
	}
}

const struct jit_registry jit_gdb = { "__jit_debug_descriptor", has_shape, read_list };

struct image *jit_gdb_image(struct jit *jit, uint64_t entry_addr)
{
	struct process *process = jit->process;
	struct code_entry entry;

	if (!read_entry(process, entry_addr, &entry))
		return NULL;

	AUTO_FREE uint8_t *copy = NEW_ARRAY(uint8_t, entry.size);

	return image_from_memory(process->store, process->arch,
				 part_of(process, &entry, 0, copy, entry.size).bytes);
}
