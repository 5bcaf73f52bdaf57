// Compressed sections: zlib or zstd under SHF_COMPRESSED, and GNU's older .zdebug_ form.
#pragma once

#include "files/elf_file.h"

enum compression {
	COMPRESSION_NONE,
	COMPRESSION_ZLIB,
	COMPRESSION_ZSTD,
	COMPRESSION_INVALID, // an unknown method, or a size past the limits
};

struct stored_section {
	enum compression compression;
	struct bytes stored; // after any compression header
	size_t size;	     // once inflated
};

// `name` starts with ".debug_". False if the file has no such section.
bool inflate_find(const struct elf_file *file, const char *name, struct stored_section *ret);

// Told how many bytes have been read and written so far.
typedef void inflate_progress(void *context, size_t read, size_t written);

// Fills the `section->size` bytes at `out`. False if the section is damaged, which may show only
// at its very end. `progress` may be NULL.
bool inflate_section(const struct stored_section *section, uint8_t *out, inflate_progress *progress,
		     void *context);
