// What an address is called.
#pragma once

#include "base/range.h"

// Names are demangled and qualified, without parameters or symbol version. Unknown is NULL or 0.
struct source_level {
	const char *function;
	const char *file;
	unsigned line, column;
};

struct location {
	// The name in the symbol table, demangled, with any clone suffix. Unlike the last level's
	// function it does not depend on whether DWARF is at hand.
	const char *symbol;
	size_t depth;		      // at least 1
	struct source_level levels[]; // inlined calls, innermost first, then the physical function
};

struct location_query {
	struct image *image;
	uint64_t vaddr;
	const struct location *location; // the answer, which the image owns
};

// Resolved once for each address. Never NULL.
const struct location *image_locate(struct image *image, uint64_t vaddr);

// The same for many addresses of many images, which lets their debuginfo be read side by side.
void image_locate_all(struct location_query *queries, size_t count);

// Says that `vaddr` will be asked for, so that inflating can begin while other work goes on.
void image_locate_later(struct image *image, uint64_t vaddr);

// The image's DWARF, or NULL if it has none that can be used. Unless NULL, call the second function
// when done with it.
struct debuginfo *image_debuginfo_enter(struct image *image);
void image_debuginfo_leave(struct image *image);
