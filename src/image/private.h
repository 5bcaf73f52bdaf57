// An image's state, for the files of src/image alone. One thread at a time may use an image.
#pragma once

#include "base/map.h"
#include "image/image.h"

// What the images of a store share.
struct image_context {
	struct finder *finder;
	const struct host *host;
	const char *cache_folder; // or NULL
};

struct image {
	const struct image_context *context;
	const struct arch *arch;
	struct arena arena;

	const char *path;      // as the core has it, or NULL
	struct bytes build_id; // empty if it has none
	struct elf_file *binary;
	VEC(struct image_segment) segments;

	// Set by image_debug_file().
	bool debug_was_sought;
	struct elf_file *separate; // a file besides the binary, with DWARF or only with symbols
	struct trail *debug_trail;
	const char *debug_note; // in `arena`; location.c sets it if the DWARF is of no use

	// Each is made on first use by the file of that name.
	struct image_symbols *symbols;
	struct image_rules *rules;
	struct image_go *go;
	struct image_locations *locations;
};

// Each is called only if the image has that part, and before its files are closed.
void image_symbols_close(struct image *image);
void image_rules_close(struct image *image);
void image_locations_close(struct image *image);
// Between cores.
void image_locations_settle(struct image *image);
