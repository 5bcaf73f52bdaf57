#include "files/relocate.h"

#include "arch/relocation.h"
#include "files/symbol_table.h"

static void apply_all(const struct symbol_table *symbols, const struct elf_section *relocations,
		      const struct elf_section *target)
{
	const struct elf_file *file = symbols->file;
	struct cursor in = cursor_over(relocations->bytes, file->format);
	bool has_addends = relocations->header.sh_type == SHT_RELA;
	bool is_64 = file->format.word_size == 8;

	while (cursor_left(&in)) {
		uint64_t offset = cursor_word(&in), info = cursor_word(&in);
		uint64_t addend = has_addends ? cursor_word(&in) : 0;
		uint64_t index = is_64 ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
		const struct relocation_kind *kind = relocation_kind_find(
			file->machine, is_64 ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info));
		struct bytes field = bytes_slice(target->bytes, offset, kind ? kind->size : 0);

		if (in.failed || !kind || !field.data || field.size != kind->size ||
		    index >= symbols->count)
			continue;
		if (!has_addends)
			addend = cursor_uint(&(struct cursor){ field, .format = file->format },
					     field.size);

		uint64_t value = symbol_table_at(symbols, (size_t)index).st_value + addend;

		if (kind->is_relative)
			value -= target->header.sh_addr + offset;
		store_uint((uint8_t *)field.data, field.size, file->format, value);
	}
}

void relocate_object(struct elf_file *file)
{
	struct elf_section relocations, target;
	struct symbol_table symbols;
	uint64_t budget = file->bytes.size; // overlapping sections would multiply the work

	if (!symbol_table_open(file, SHT_SYMTAB, &symbols))
		return;
	for (size_t i = 1; elf_file_section_at(file, i, &relocations); i++) {
		uint32_t type = relocations.header.sh_type;

		if ((type != SHT_RELA && type != SHT_REL) || relocations.bytes.size > budget ||
		    !elf_file_section_at(file, relocations.header.sh_info, &target) ||
		    (target.header.sh_flags & (SHF_EXECINSTR | SHF_COMPRESSED)))
			continue;
		budget -= relocations.bytes.size;
		apply_all(&symbols, &relocations, &target);
	}
}
