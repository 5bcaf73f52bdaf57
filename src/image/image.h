// One ELF build, independent of any core. Addresses are those of its binary (`vaddr`). An image
// owns whatever these functions return.
#pragma once

#include "arch/arch.h"
#include "base/arena.h"
#include "base/range.h"
#include "files/finder.h"
#include "image/rule.h"

// A PT_LOAD.
struct image_segment {
	struct range range;
	uint64_t offset, file_size;
	uint32_t flags;
};

struct symbol {
	struct range range;
	const char *name; // as stored, so perhaps mangled
};

struct image;

// The binary, or NULL if only its debug file was found.
const struct elf_file *image_binary(const struct image *image);

// The file that holds the DWARF, which may be the binary; NULL if none. Searches on the first call.
const struct elf_file *image_debug_file(struct image *image);

// What the search for debuginfo came to, without starting one: where it looked and what to install
// or pass, or why the file was of no use. NULL if there is nothing to say.
const char *image_debug_note(struct image *image);

// Sorted.
const struct image_segment *image_segments(const struct image *image, size_t *ret_count);

// The binary's bytes from `vaddr` to the end of what that segment takes from the file.
struct bytes image_view(const struct image *image, uint64_t vaddr);

// The function that holds `vaddr`; never a neighbour.
bool image_symbol_at(struct image *image, uint64_t vaddr, struct symbol *ret);

// A defined function or object. Looks at the binary, its dynamic symbols first, and only if
// `search_debug_file` at the debug file too.
bool image_symbol_named(struct image *image, const char *name, bool search_debug_file,
			struct symbol *ret);

// From the unwind tables, compiled once for each address. NULL if they have no usable rule there.
const struct rule *image_rule(struct image *image, uint64_t vaddr);

// The bounds of the unwind-table entry that covers `vaddr`.
bool image_table_entry_at(struct image *image, uint64_t vaddr, struct range *ret);
