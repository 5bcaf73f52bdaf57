// An image's state, for the files of src/image alone. One thread at a time may use an image.
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "files/cache.h"
#include "image/image.h"

// What the images of a store share.
struct image_context {
	struct finder *finder;
	const struct host *host;
	struct cache *cache;
};

struct image {
	const struct image_context *context;
	const struct arch *arch;
	struct arena arena;

	const char *path;      // as the core has it, or NULL
	struct bytes build_id; // empty if it has none
	bool is_executable;
	struct elf_file *binary;
	VEC(struct image_segment) segments;
	// All that image_from_eh_frame() has.
	struct bytes bare_eh_frame;
	uint64_t bare_eh_frame_addr;

	// Set by image_debug_file().
	bool debug_was_sought;
	struct elf_file *separate; // a file besides the binary, with DWARF or only with symbols
	const struct elf_file *dwarf_file; // `separate`, `binary` or NULL
	char *search_note;
	const char *debug_note; // in `arena`; location.c sets it if the DWARF is of no use

	// Each is made on first use by the file of that name.
	struct image_symbols *symbols;
	struct image_rules *rules;
	struct image_go *go;
	struct image_locations *locations;
};

// Takes over `binary`, which may be NULL.
struct image *image_open(const struct image_context *context, const struct image_request *request,
			 struct elf_file *binary);

// Whether a search for the debug file, if there was one, would still come to the same.
bool image_debug_file_is_current(struct image *image);

// Each is called only if the image has that part, and before its files are closed.
void image_symbols_close(struct image *image);
void image_rules_close(struct image *image);
void image_locations_close(struct image *image);
// Between cores.
void image_locations_settle(struct image *image);
