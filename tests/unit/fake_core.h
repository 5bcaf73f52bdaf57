// Writes small cores, of any architecture, in the kernel's layout or gdb's.
#pragma once

#include "core/core.h"

struct fake_bytes {
	VEC(uint8_t) data;
};

struct fake_segment {
	uint64_t addr, size;
	uint32_t flags;
	struct bytes contents; // borrowed
};

struct fake_core {
	const struct arch *arch;
	bool notes_come_last;
	struct fake_bytes notes;
	VEC(struct fake_segment) segments;
};

void fake_core_deinit(struct fake_core *fake);

void fake_core_note(struct fake_core *fake, const char *owner, uint32_t type, struct bytes body);
// A note of CORE or LINUX that consists of words.
void fake_core_words(struct fake_core *fake, uint32_t type, const uint64_t *words, size_t count);
void fake_core_thread(struct fake_core *fake, int tid, int signal, uint64_t pc, uint64_t sp);
void fake_core_siginfo(struct fake_core *fake, int signal, uint64_t address);

// The caller frees the result with vec_deinit().
struct fake_bytes fake_core_write(const struct fake_core *fake);

// A descriptor of a file in memory, which the caller closes.
int fake_file(struct bytes contents);

static inline struct bytes fake_view(const struct fake_bytes *bytes)
{
	return (struct bytes){ bytes->data.items, bytes->data.count };
}
