// One lookup over all of an image's unwind tables.
#include "debuginfo/inflate.h"
#include "image/cfi.h"
#include "image/exidx.h"
#include "image/go.h"
#include "image/private.h"

enum table_name {
	BINARY_EH_FRAME,
	BINARY_DEBUG_FRAME,
	SEPARATE_EH_FRAME, // a whole copy of the binary may serve as its debug file
	SEPARATE_DEBUG_FRAME,
	TABLE_COUNT,
};

struct image_rules {
	struct map by_vaddr; // a miss is kept as `no_rule`
	struct {
		bool is_open;
		struct fde_table table;
	} tables[TABLE_COUNT];
};

static const struct rule no_rule;

static struct image_rules *rules_of(struct image *image)
{
	if (!image->rules)
		image->rules = ARENA_NEW(&image->arena, struct image_rules);
	return image->rules;
}

void image_rules_close(struct image *image)
{
	for (size_t i = 0; i < TABLE_COUNT; i++)
		fde_table_deinit(&image->rules->tables[i].table);
	map_deinit(&image->rules->by_vaddr);
}

static void open_eh_frame(const struct image *image, const struct elf_file *file,
			  struct fde_table *table)
{
	struct elf_section section;
	GElf_Phdr header;

	table->is_eh_frame = true;
	if (file == image->binary && elf_file_segment_of_type(file, PT_GNU_EH_FRAME, &header)) {
		table->header = image_view(image, header.p_vaddr);
		table->header_vaddr = header.p_vaddr;
	}
	if (elf_file_section(file, ".eh_frame", &section)) {
		table->section = section.bytes;
		table->vaddr = section.header.sh_addr;
	} else if (fde_section_vaddr(table, &table->vaddr)) {
		table->section = image_view(image, table->vaddr);
	}
}

static void open_debug_frame(struct image *image, const struct elf_file *file,
			     struct fde_table *table)
{
	struct stored_section section;

	if (!inflate_find(file, ".debug_frame", &section) ||
	    section.compression == COMPRESSION_INVALID)
		return;
	if (section.compression == COMPRESSION_NONE) {
		table->section = section.stored;
		return;
	}

	uint8_t *inflated = ARENA_ARRAY(&image->arena, uint8_t, section.size);

	if (inflate_section(&section, inflated))
		table->section = (struct bytes){ inflated, section.size };
}

static void open_table(struct image *image, enum table_name name, struct fde_table *table)
{
	bool is_separate = name == SEPARATE_EH_FRAME || name == SEPARATE_DEBUG_FRAME;

	if (is_separate)
		image_debug_file(image);

	const struct elf_file *file = is_separate ? image->separate : image->binary;

	table->format = image->arch->format;
	if (file && (name == BINARY_EH_FRAME || name == SEPARATE_EH_FRAME)) {
		open_eh_frame(image, file, table);
	} else if (file) {
		open_debug_frame(image, file, table);
	} else if (name == BINARY_EH_FRAME) {
		table->is_eh_frame = true;
		table->section = image->bare_eh_frame;
		table->vaddr = image->bare_eh_frame_addr;
	}
}

static bool find_fde(struct image *image, uint64_t vaddr, struct fde *ret)
{
	struct image_rules *rules = rules_of(image);

	for (enum table_name name = 0; name < TABLE_COUNT; name++) {
		struct fde_table *table = &rules->tables[name].table;

		if (!rules->tables[name].is_open)
			open_table(image, name, table);
		rules->tables[name].is_open = true;
		if (fde_find(table, vaddr, ret))
			return true;
	}
	return false;
}

static bool dwarf_entry_at(struct image *image, uint64_t vaddr, struct range *ret)
{
	struct fde fde;

	if (!find_fde(image, vaddr, &fde))
		return false;
	*ret = fde.range;
	return true;
}

static const struct rule *dwarf_rule_at(struct image *image, uint64_t vaddr)
{
	struct fde fde;

	return find_fde(image, vaddr, &fde) ? cfi_compile(image->arch, &fde, vaddr, &image->arena)
					    : NULL;
}

static bool go_entry_at(struct image *image, uint64_t vaddr, struct range *ret)
{
	struct symbol function;

	if (!image_go_function_at(image, vaddr, &function))
		return false;
	*ret = function.range;
	return true;
}

// The first that has an entry for an address decides. Go's comes before the .debug_frame that is
// derived from it, which does not know where Go switches stacks.
static const struct source {
	bool (*entry_at)(struct image *image, uint64_t vaddr, struct range *ret);
	const struct rule *(*rule_at)(struct image *image, uint64_t vaddr);
} sources[] = {
	{ go_entry_at, image_go_rule },
	{ dwarf_entry_at, dwarf_rule_at },
	{ exidx_entry_at, exidx_rule_at },
};

static const struct source *source_at(struct image *image, uint64_t vaddr, struct range *ret_entry)
{
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		if (sources[i].entry_at(image, vaddr, ret_entry))
			return &sources[i];
	}
	return NULL;
}

bool image_table_entry_at(struct image *image, uint64_t vaddr, struct range *ret)
{
	return source_at(image, vaddr, ret);
}

const struct rule *image_rule(struct image *image, uint64_t vaddr)
{
	void **known = map_slot_number(&rules_of(image)->by_vaddr, vaddr);

	if (!*known) {
		struct range entry;
		const struct source *source = source_at(image, vaddr, &entry);
		const struct rule *rule = source ? source->rule_at(image, vaddr) : NULL;

		*known = (void *)(rule ?: &no_rule);
	}
	return *known == &no_rule ? NULL : *known;
}
