// Functions by address and symbols by name, over all of an image's symbol tables.
#include "files/minidebuginfo.h"
#include "files/symbol_table.h"
#include "image/go.h"
#include "image/private.h"

// How many earlier symbols are tried, in case the nearest ones lie inside a function.
#define MAX_NESTED_SYMBOLS 64
// Names for one address. Folding identical functions can give thousands.
#define MAX_ALIASES 4096
// A smaller index is made as quickly as it is loaded.
#define SMALLEST_CACHED_INDEX 2000

enum table_name {
	SEPARATE_SYMTAB,
	BINARY_SYMTAB,
	BINARY_DYNSYM,
	MINIDEBUGINFO_SYMTAB,
	TABLE_COUNT,
};

// range_rank() reads only the start of a range, and these are half the size without the end.
struct entry {
	uint64_t start;
	uint32_t index;
	uint16_t table;
	uint16_t is_static;
};

struct image_symbols {
	struct symbol_table tables[TABLE_COUNT]; // each is open once its `file` is set
	struct elf_file *minidebuginfo;
	struct map by_name[TABLE_COUNT]; // of a struct symbol, whose name is NULL for a miss

	bool is_indexed;
	bool has_statics;	     // so the code between two symbols belongs to the first
	const struct entry *entries; // sorted, in one of the two below
	size_t count;
	VEC(struct entry) made;
	struct cache_entry *cached;
};

static struct image_symbols *symbols_of(struct image *image)
{
	if (!image->symbols)
		image->symbols = ARENA_NEW(&image->arena, struct image_symbols);
	return image->symbols;
}

void image_symbols_close(struct image *image)
{
	for (size_t i = 0; i < TABLE_COUNT; i++)
		map_deinit(&image->symbols->by_name[i]);
	vec_deinit(&image->symbols->made);
	cache_entry_close(image->symbols->cached);
	elf_file_close(image->symbols->minidebuginfo);
}

static const struct elf_file *file_of_table(struct image *image, enum table_name name)
{
	if (name == SEPARATE_SYMTAB) {
		image_debug_file(image);
		return image->separate;
	}
	if (name == MINIDEBUGINFO_SYMTAB && image->binary) {
		image->symbols->minidebuginfo = minidebuginfo_open(image->binary);
		return image->symbols->minidebuginfo;
	}
	return image->binary;
}

// Its count is 0 if the image has no such table.
static const struct symbol_table *table_of(struct image *image, enum table_name name)
{
	struct symbol_table *table = &symbols_of(image)->tables[name];

	if (!table->file) {
		table->file = file_of_table(image, name);
		if (table->file)
			symbol_table_open(table->file,
					  name == BINARY_DYNSYM ? SHT_DYNSYM : SHT_SYMTAB, table);
	}
	return table;
}

static bool is_function(const GElf_Sym *symbol)
{
	return GELF_ST_TYPE(symbol->st_info) == STT_FUNC ||
	       GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
}

static struct range range_of(const struct image *image, const GElf_Sym *symbol)
{
	uint64_t start =
		is_function(symbol) ? arch_plain(image->arch, symbol->st_value) : symbol->st_value;

	return (struct range){ start, start + symbol->st_size };
}

// Empty if the symbol is not in a section of code, or that cannot be told.
static struct range code_section_of(const struct symbol_table *table, const GElf_Sym *symbol)
{
	struct elf_section section;

	if (!elf_file_section_at(table->file, symbol->st_shndx, &section) ||
	    !(section.header.sh_flags & SHF_EXECINSTR))
		return (struct range){ 0 };
	return (struct range){ section.header.sh_addr,
			       section.header.sh_addr + section.header.sh_size };
}

// Assembly often leaves its functions without a type.
static bool is_code_label(const struct symbol_table *table, const GElf_Sym *symbol)
{
	if (GELF_ST_TYPE(symbol->st_info) != STT_NOTYPE ||
	    GELF_ST_VISIBILITY(symbol->st_other) == STV_INTERNAL ||
	    !range_holds(code_section_of(table, symbol), symbol->st_value))
		return false;

	// Not the marks that assemblers, linkers and annobin leave.
	const char *name = symbol_table_name(table, symbol);

	return name[0] && name[0] != '$' && name[0] != '.' && !has_prefix(name, "__start_");
}

static void index_table(struct image *image, enum table_name name)
{
	const struct symbol_table *table = table_of(image, name);
	struct image_symbols *symbols = image->symbols;

	for (uint32_t i = 1; i < MIN(table->count, UINT32_MAX); i++) {
		GElf_Sym symbol = symbol_table_at(table, i);

		if (symbol.st_shndx == SHN_UNDEF || !symbol.st_name ||
		    !(is_function(&symbol) || is_code_label(table, &symbol)))
			continue;

		bool is_static =
			is_function(&symbol) && GELF_ST_BIND(symbol.st_info) == STB_LOCAL &&
			GELF_ST_VISIBILITY(symbol.st_other) == STV_DEFAULT && name != BINARY_DYNSYM;

		vec_push(&symbols->made, (struct entry){ range_of(image, &symbol).start, i,
							 (uint16_t)name, is_static });
		symbols->has_statics |= is_static;
	}
}

// A radix sort, which is several times faster than qsort.
static void sort_entries(struct entry *entries, size_t count)
{
	enum {
		DIGIT_BITS = 11,
		DIGIT_MASK = (1 << DIGIT_BITS) - 1
	};
	AUTO_FREE struct entry *spare = NEW_ARRAY(struct entry, count);
	struct entry *from = entries, *to = spare;
	uint64_t varying = 0;

	for (size_t i = 0; i < count; i++)
		varying |= entries[i].start ^ entries[0].start;
	for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
		size_t next[DIGIT_MASK + 2] = { 0 };
		struct entry *sorted = to;

		for (size_t i = 0; i < count; i++)
			next[(from[i].start >> shift & DIGIT_MASK) + 1]++;
		for (size_t digit = 1; digit <= DIGIT_MASK; digit++)
			next[digit] += next[digit - 1];
		for (size_t i = 0; i < count; i++)
			to[next[from[i].start >> shift & DIGIT_MASK]++] = from[i];
		to = from;
		from = sorted;
	}
	if (from != entries)
		memcpy(entries, from, count * sizeof(*entries));
}

static void make_index(struct image *image)
{
	struct image_symbols *symbols = image->symbols;

	// One table with the static functions is enough, but strip may have kept only some of it.
	for (enum table_name name = 0; name < TABLE_COUNT; name++) {
		if (name == BINARY_DYNSYM || !symbols->has_statics)
			index_table(image, name);
	}
	sort_entries(symbols->made.items, symbols->made.count);
	symbols->entries = symbols->made.items;
	symbols->count = symbols->made.count;
}

// The index depends on both files.
static struct cache_key key_of_index(struct image *image)
{
	const struct elf_file *separate = file_of_table(image, SEPARATE_SYMTAB);
	struct cache_key key = cache_key_of(image->binary ?: separate, "symbols");

	if (image->binary && separate)
		key.low ^= cache_key_of(separate, "separate symbols").low;
	return key;
}

static bool load_index(struct image *image)
{
	struct image_symbols *symbols = image->symbols;

	symbols->cached = cache_load(image->context->cache, key_of_index(image));
	if (!symbols->cached)
		return false;

	struct bytes bytes = cache_entry_bytes(symbols->cached);

	symbols->entries = (const void *)bytes.data;
	symbols->count = bytes.size / sizeof(struct entry);
	for (size_t i = 0; i < symbols->count; i++)
		symbols->has_statics |= symbols->entries[i].is_static != 0;
	return true;
}

static void open_index(struct image *image)
{
	struct image_symbols *symbols = image->symbols;
	bool is_from_disk = image->binary ? image->binary->path != NULL : image->separate != NULL;

	symbols->is_indexed = true;
	if (is_from_disk && load_index(image))
		return;
	make_index(image);
	if (is_from_disk && symbols->count >= SMALLEST_CACHED_INDEX)
		cache_save(image->context->cache, key_of_index(image),
			   (struct bytes){ (const void *)symbols->entries,
					   symbols->count * sizeof(struct entry) });
}

// How many entries start at or below `vaddr`.
static size_t rank_of(const struct image_symbols *symbols, uint64_t vaddr)
{
	return range_rank(symbols->entries, symbols->count, sizeof(struct entry), vaddr);
}

struct candidate {
	const struct symbol_table *table;
	GElf_Sym stored;
	struct symbol symbol;
};

static struct candidate candidate_at(struct image *image, size_t position)
{
	const struct entry *entry = &image->symbols->entries[position];
	const struct symbol_table *table = table_of(image, entry->table % TABLE_COUNT);

	// Only a cache entry that was tampered with can be wrong.
	if (entry->index >= table->count)
		return (struct candidate){ .symbol.name = "" };

	GElf_Sym stored = symbol_table_at(table, entry->index);

	return (struct candidate){
		table, stored, { range_of(image, &stored), symbol_table_name(table, &stored) }
	};
}

// The lower, the better known: the name that the program's source would call.
static uint64_t obscurity(const struct candidate *candidate)
{
	const char *name = candidate->symbol.name;
	unsigned binding = GELF_ST_BIND(candidate->stored.st_info);
	uint64_t underscores = MIN(strspn(name, "_"), 3), length = strcspn(name, "@");

	return (uint64_t)(binding == STB_LOCAL) << 44 | underscores << 42 |
	       (uint64_t)(binding == STB_WEAK) << 41 | MIN(length, UINT32_MAX);
}

static void keep_better(struct candidate *best, const struct candidate *other)
{
	int order = best->table ? COMPARE(obscurity(other), obscurity(best)) : -1;

	if (other->symbol.name[0] && (order ?: strcmp(other->symbol.name, best->symbol.name)) < 0)
		*best = *other;
}

// Of the symbols that hold `vaddr`, the best among those that start last.
static struct candidate find_sized(struct image *image, size_t rank, uint64_t vaddr)
{
	struct candidate best = { 0 };

	for (size_t back = 1; back <= rank; back++) {
		struct candidate other = candidate_at(image, rank - back);

		if (best.table ? other.symbol.range.start != best.symbol.range.start ||
					 back > MAX_ALIASES
			       : back > MAX_NESTED_SYMBOLS)
			break;
		if (range_holds(other.symbol.range, vaddr))
			keep_better(&best, &other);
	}
	return best;
}

// A symbol without a size reaches only as far as something else shows: its unwind entry, or else
// the next symbol, if no function can have been stripped from between them.
static uint64_t end_of_unsized(struct image *image, const struct candidate *candidate,
			       uint64_t next_start, uint64_t vaddr)
{
	uint64_t start = candidate->symbol.range.start;
	struct range entry;

	if (image_table_entry_at(image, start, &entry))
		return MIN(entry.end, next_start);
	if (!image->symbols->has_statics || image_table_entry_at(image, vaddr, &entry))
		return start + 1;
	return MIN(next_start, code_section_of(candidate->table, &candidate->stored).end);
}

static struct candidate find_unsized(struct image *image, size_t rank, uint64_t vaddr)
{
	const struct entry *entries = image->symbols->entries;
	uint64_t next_start = rank < image->symbols->count ? entries[rank].start : UINT64_MAX;
	struct candidate best = { 0 };

	for (size_t back = 1; back <= MIN(rank, MAX_ALIASES) &&
			      entries[rank - back].start == entries[rank - 1].start;
	     back++) {
		struct candidate other = candidate_at(image, rank - back);

		if (other.stored.st_size)
			return (struct candidate){ 0 }; // it ends before `vaddr`
		keep_better(&best, &other);
	}
	if (best.table)
		best.symbol.range.end = end_of_unsized(image, &best, next_start, vaddr);
	return best;
}

bool image_symbol_at(struct image *image, uint64_t vaddr, struct symbol *ret)
{
	// Go's table says the same whether or not the binary is stripped.
	if (image_go_function_at(image, vaddr, ret))
		return true;
	if (!symbols_of(image)->is_indexed)
		open_index(image);

	size_t rank = rank_of(image->symbols, vaddr);
	struct candidate best = find_sized(image, rank, vaddr);

	if (!best.table)
		best = find_unsized(image, rank, vaddr);
	if (!best.table || !range_holds(best.symbol.range, vaddr))
		return false;
	*ret = best.symbol;
	return true;
}

static bool find_named(struct image *image, enum table_name table_name, const char *name,
		       struct symbol *ret)
{
	const struct symbol_table *table = table_of(image, table_name);

	if (!table->count)
		return false;

	void **known = map_slot(&image->symbols->by_name[table_name], name, strlen(name));
	struct symbol *symbol = *known;
	GElf_Sym stored;

	if (!symbol) {
		*known = symbol = ARENA_NEW(&image->arena, struct symbol);
		if (symbol_table_find(table, name, &stored))
			*symbol = (struct symbol){ range_of(image, &stored),
						   symbol_table_name(table, &stored) };
	}
	if (symbol->name)
		*ret = *symbol;
	return symbol->name;
}

bool image_symbol_named(struct image *image, const char *name, bool search_debug_file,
			struct symbol *ret)
{
	if (find_named(image, BINARY_DYNSYM, name, ret) ||
	    find_named(image, BINARY_SYMTAB, name, ret))
		return true;
	return (search_debug_file || !image->binary) &&
	       (find_named(image, SEPARATE_SYMTAB, name, ret) ||
		find_named(image, MINIDEBUGINFO_SYMTAB, name, ret));
}
