// Inputs for parsers whose real data is too large to be mutated whole. An input's first byte picks
// an original, and the rest is a list of patches to the words of it that the parser reads.
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

struct word {
	uint8_t *bytes;
	uint64_t addr; // by which the data refers to it
};

struct original {
	struct byte_format format;
	VEC(struct word) words;
	void *context;
};

// It lasts as long as the program.
struct original *original_new(struct byte_format format, void *context);
// Offers each whole word of the bytes to the patches.
void original_add_words(struct original *original, struct bytes bytes, uint64_t addr);

// Applies the input, calls `run` with the context of its original, and undoes the patches.
void patches_run(struct bytes input, void (*run)(void *context));

// Adds or replaces one patch, and returns the new size.
size_t patches_mutate(uint8_t *data, size_t size, size_t room, unsigned seed);
