#include "files/symbol_table.h"

struct gnu_hash {
	uint32_t bucket_count;
	uint32_t first_symbol; // that the chains cover
	struct cursor buckets, chains;
};

static size_t entry_size(const struct elf_file *file)
{
	return file->format.word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static uint32_t u32_at(struct cursor *in, uint64_t index)
{
	cursor_seek(in, 4 * index);
	return cursor_u32(in);
}

static bool read_gnu_hash(const struct symbol_table *table, struct gnu_hash *ret)
{
	struct cursor in = cursor_over(table->gnu_hash, table->file->format);

	ret->bucket_count = cursor_u32(&in);
	ret->first_symbol = cursor_u32(&in);
	uint64_t filter_words = cursor_u32(&in);

	cursor_skip(&in, 4 + filter_words * in.format.word_size);
	ret->buckets = cursor_over(cursor_take(&in, 4 * (uint64_t)ret->bucket_count), in.format);
	ret->chains = cursor_over(cursor_take(&in, cursor_left(&in)), in.format);
	return !in.failed && ret->bucket_count;
}

// The last symbol is the one that ends the last chain.
static size_t count_by_gnu_hash(const struct symbol_table *table)
{
	struct gnu_hash hash;
	uint64_t last = 0;

	if (!read_gnu_hash(table, &hash))
		return 0;
	for (uint32_t i = 0; i < hash.bucket_count; i++) {
		uint32_t first = u32_at(&hash.buckets, i);

		last = MAX(last, first);
	}
	if (last < hash.first_symbol)
		return 0;
	while (!(u32_at(&hash.chains, last - hash.first_symbol) & 1) && !hash.chains.failed)
		last++;
	return (size_t)last + 1;
}

static struct bytes bytes_at_vaddr(const struct elf_file *file, uint64_t vaddr)
{
	GElf_Phdr segment;

	for (size_t i = 0; vaddr && elf_file_segment_at(file, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && vaddr - segment.p_vaddr < segment.p_filesz)
			return bytes_slice(
				bytes_slice(file->bytes, segment.p_offset, segment.p_filesz),
				vaddr - segment.p_vaddr, UINT64_MAX);
	}
	return (struct bytes){ 0 };
}

static uint64_t dynamic_value(const struct elf_file *file, uint64_t wanted)
{
	GElf_Phdr segment;

	if (!elf_file_segment_of_type(file, PT_DYNAMIC, &segment))
		return 0;

	struct cursor in = cursor_over(bytes_slice(file->bytes, segment.p_offset, segment.p_filesz),
				       file->format);

	for (uint64_t tag; (tag = cursor_word(&in)) != DT_NULL;) {
		uint64_t value = cursor_word(&in);

		if (tag == wanted)
			return value;
	}
	return 0;
}

static struct bytes dynamic_table(const struct elf_file *file, uint64_t tag)
{
	return bytes_at_vaddr(file, dynamic_value(file, tag));
}

static void open_by_segment(struct symbol_table *table)
{
	const struct elf_file *file = table->file;
	struct cursor old_hash = cursor_over(dynamic_table(file, DT_HASH), file->format);

	table->entries = dynamic_table(file, DT_SYMTAB);
	table->names =
		bytes_slice(dynamic_table(file, DT_STRTAB), 0, dynamic_value(file, DT_STRSZ));
	table->gnu_hash = dynamic_table(file, DT_GNU_HASH);
	table->count = table->gnu_hash.size ? count_by_gnu_hash(table) : u32_at(&old_hash, 1);
}

bool symbol_table_open(const struct elf_file *file, uint32_t type, struct symbol_table *ret)
{
	struct symbol_table table = { .file = file };
	struct elf_section symbols, names, hash;

	if (elf_file_section_of_type(file, type, &symbols) &&
	    elf_file_section_at(file, symbols.header.sh_link, &names)) {
		table.entries = symbols.bytes;
		table.names = names.bytes;
		table.count = SIZE_MAX;
		if (type == SHT_DYNSYM && elf_file_section_of_type(file, SHT_GNU_HASH, &hash))
			table.gnu_hash = hash.bytes;
	} else if (type == SHT_DYNSYM) {
		open_by_segment(&table);
	}
	table.count = MIN(table.count, table.entries.size / entry_size(file));
	// So that every name that starts inside the bytes ends there.
	while (table.names.size && table.names.data[table.names.size - 1] != '\0')
		table.names.size--;
	if (!table.count || !table.names.size)
		return false;
	*ret = table;
	return true;
}

GElf_Sym symbol_table_at(const struct symbol_table *table, size_t index)
{
	const struct elf_file *file = table->file;
	struct cursor in = cursor_over(table->entries, file->format);
	bool is_64 = file->format.word_size == 8;
	struct elf_section section;
	GElf_Sym symbol = { 0 };

	cursor_seek(&in, index * entry_size(file));
	symbol.st_name = cursor_u32(&in);
	if (!is_64) {
		symbol.st_value = cursor_u32(&in);
		symbol.st_size = cursor_u32(&in);
	}
	symbol.st_info = cursor_u8(&in);
	symbol.st_other = cursor_u8(&in);
	symbol.st_shndx = cursor_u16(&in);
	if (is_64) {
		symbol.st_value = cursor_u64(&in);
		symbol.st_size = cursor_u64(&in);
	}
	if (file->type == ET_REL && elf_file_section_at(file, symbol.st_shndx, &section))
		symbol.st_value += section.header.sh_addr;
	return symbol;
}

const char *symbol_table_name(const struct symbol_table *table, const GElf_Sym *symbol)
{
	return symbol->st_name < table->names.size
		       ? (const char *)table->names.data + symbol->st_name
		       : "";
}

static bool is_named(const struct symbol_table *table, size_t index, const char *name,
		     GElf_Sym *ret)
{
	GElf_Sym symbol = symbol_table_at(table, index);
	unsigned type = GELF_ST_TYPE(symbol.st_info);

	if (symbol.st_shndx == SHN_UNDEF || (type > STT_FUNC && type != STT_GNU_IFUNC))
		return false;

	const char *stored = symbol_table_name(table, &symbol);

	while (*name && *name == *stored) {
		name++;
		stored++;
	}
	if (*name || (*stored && *stored != '@'))
		return false;
	*ret = symbol;
	return true;
}

static bool find_by_hash(const struct symbol_table *table, struct gnu_hash *hash, const char *name,
			 GElf_Sym *ret)
{
	uint32_t code = 5381;

	for (const char *letter = name; *letter; letter++)
		code = code * 33 + (uint8_t)*letter;
	for (size_t i = u32_at(&hash->buckets, code % hash->bucket_count);
	     i && i >= hash->first_symbol && i < table->count; i++) {
		uint32_t link = u32_at(&hash->chains, i - hash->first_symbol);

		if ((link | 1) == (code | 1) && is_named(table, i, name, ret))
			return true;
		if (link & 1)
			break;
	}
	return false;
}

bool symbol_table_find(const struct symbol_table *table, const char *name, GElf_Sym *ret)
{
	struct gnu_hash hash;

	if (read_gnu_hash(table, &hash))
		return find_by_hash(table, &hash, name, ret);
	// Global symbols come last, and win over a static of the same name.
	for (size_t i = table->count; i-- > 0;) {
		if (is_named(table, i, name, ret))
			return true;
	}
	return false;
}
