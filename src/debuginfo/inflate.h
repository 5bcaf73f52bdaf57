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

#define INFLATE_PIECE_SIZE (256 * KIB)

// Given each piece in turn, and how many stored bytes have been read. Only the last is shorter.
typedef void inflate_sink(void *context, struct bytes piece, size_t read);

// Both are false if the section is damaged, which may show only at its end; the last piece is then
// withheld. The first is for compressed sections only. The second fills `section->size` bytes.
bool inflate_pieces(const struct stored_section *section, inflate_sink *sink, void *context);
bool inflate_section(const struct stored_section *section, uint8_t *out);
