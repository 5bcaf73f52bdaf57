// Looking for a runtime's structures where no symbol or debuginfo says where they are.
#pragma once

#include "process/process.h"

#define SMALLEST_PAGE (4 * KIB)

// Returns the text that the word at `addr`, which holds `value`, leads to; or NULL.
typedef const char *text_probe(struct process *process, uint64_t addr, uint64_t value);

// The first text that `probe` finds at a word of `range`, lowest first, and that word's address.
// Stops where the dumped memory does.
const char *search_words(struct process *process, struct range range, text_probe *probe,
			 uint64_t *ret_addr);

// The same for stack frames, of which only the innermost part is searched if they are very large.
const char *search_frames(struct process *process, struct range frames, text_probe *probe);

// The word `index` words from `addr`, or 0 if it cannot be read.
uint64_t word_at(struct process *process, uint64_t addr, int index);

// The 32 bits at `addr`, or 0 if they cannot be read.
uint32_t u32_at(struct process *process, uint64_t addr);

// A string that is given by its length, cut at LIMIT_MESSAGE_LENGTH. NULL if it is empty, is not
// all there, or holds a zero byte.
const char *counted_text(struct process *process, uint64_t addr, uint64_t length);
