// A compressed core by offset. One pass keeps in memory the pages that a report is likely to need.
// The rest is decompressed again, into a sparse scratch file, only if something reads it.
#pragma once

#include "base/error.h"
#include "base/host.h"
#include "base/range.h"
#include "core/codec.h"

// The arguments must outlive it.
struct unpacked *unpacked_open(int fd, const struct codec *codec, const struct host *host,
			       struct warnings *warnings);
void unpacked_close(struct unpacked *unpacked);

// A copy, in one piece, of as much of a range as exists. Before unpacked_finish() this moves the
// pass on to the end of the range, and keeps all that it passes.
struct bytes unpacked_span(struct unpacked *unpacked, uint64_t offset, size_t size);

// Completes the pass over a core that should have `size` bytes, and returns how many it has.
// `wanted` are sorted ranges of offsets, which may overlap.
uint64_t unpacked_finish(struct unpacked *unpacked, uint64_t size, const struct range *wanted,
			 size_t count);

// After unpacked_finish(): the bytes from `offset` on that lie together, and whether they can be
// had without decompressing again.
struct bytes unpacked_view(struct unpacked *unpacked, uint64_t offset);
bool unpacked_is_at_hand(const struct unpacked *unpacked, uint64_t offset);
bool unpacked_has_skipped(const struct unpacked *unpacked);

// Why the bytes ended early, if it is not that the file did; else NULL.
const char *unpacked_failure(const struct unpacked *unpacked);
