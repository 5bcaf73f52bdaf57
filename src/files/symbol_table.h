// One symbol table of an ELF file, read where it lies. libelf would copy a table of the other byte
// order whole, and cannot find one without section headers or search it by name.
#pragma once

#include "files/elf_file.h"

struct symbol_table {
	const struct elf_file *file;
	struct bytes entries, names;
	struct bytes gnu_hash; // may be empty
	size_t count;
};

// `type` is SHT_SYMTAB or SHT_DYNSYM. The latter is also found without section headers.
bool symbol_table_open(const struct elf_file *file, uint32_t type, struct symbol_table *ret);

// `index` is below the table's count.
GElf_Sym symbol_table_at(const struct symbol_table *table, size_t index);

// "" if the table is damaged.
const char *symbol_table_name(const struct symbol_table *table, const GElf_Sym *symbol);

// A defined function or object of that name, whatever its version.
bool symbol_table_find(const struct symbol_table *table, const char *name, GElf_Sym *ret);
