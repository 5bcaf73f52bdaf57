// What the files of src/core share.
#pragma once

#include "base/map.h"
#include "core/core.h"
#include "core/elf_records.h"
#include "core/unpacked.h"

// The core's bytes are either `mapped` or `unpacked`.
struct core_bytes {
	int fd;
	struct bytes mapped;
	struct unpacked *unpacked;
	// By offset: the tops of stacks in `mapped`, or pages that `unpacked` holds in two pieces.
	struct map copies;
	size_t last_segment; // where the last search ended
	struct arena arena;
};

// What the program headers say besides the segments.
struct core_layout {
	VEC(struct range) notes; // offsets
	uint64_t size;		 // that a whole core has
	bool notes_come_last;
};

// As much of a range of offsets as the core has, in one piece.
static inline struct bytes core_span(struct core *core, uint64_t offset, uint64_t size)
{
	if (core->bytes->unpacked)
		return unpacked_span(core->bytes->unpacked, offset, size);
	return bytes_slice(core->bytes->mapped, offset, size);
}

// Says that the core ends before `what`, and why if that is known. Returns false.
bool core_ends_before(const struct core *core, const char *what, struct error *error);

// Sets the architecture and the segments. The caller frees `layout->notes`, even on failure.
bool core_read_headers(struct core *core, struct core_layout *layout, struct error *error);

// Sets all that the notes tell.
bool core_read_notes(struct core *core, struct core_layout *layout, struct warnings *warnings,
		     struct error *error);

// Decompresses the rest of a core whose notes are read, and returns the size that it has.
uint64_t core_unpack(struct core *core, const struct core_layout *layout);
