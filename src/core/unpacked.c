#include "core/unpacked.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/limits.h"
#include "core/stream.h"

// How far past the core's end the stream is followed, to reach its checksum.
#define MAX_TRAILING_BYTES (64 * MIB)

#define PAGE (4 * KIB)
#define CHUNK (128 * KIB)

enum place {
	PLACE_POOL,
	PLACE_ZEROS,
	PLACE_SCRATCH, // at the same offset
};

struct extent {
	struct range range;
	enum place place;
	uint32_t pool_offset;
};

struct unpacked {
	const struct host *host;
	struct warnings *warnings;
	struct stream *pass;
	struct stream *replay; // all that it has passed is in the scratch file or an extent
	uint64_t compressed_size;
	uint64_t size; // so far
	bool is_finished, has_skipped;
	const char *failure;

	VEC(struct extent) extents; // what the first pass kept
	uint8_t *pool;
	size_t pool_used, spare_used;
	const struct range *wanted, *wanted_end; // not yet passed; NULL if all is wanted

	int scratch;
	bool scratch_failed;
	struct bytes scratch_map;

	struct arena arena;
	uint8_t zeros[PAGE];
	uint8_t chunk[CHUNK];
};

struct unpacked *unpacked_open(int fd, const struct codec *codec, const struct host *host,
			       struct warnings *warnings)
{
	struct unpacked *unpacked = NEW(struct unpacked);
	struct stat status;

	unpacked->host = host;
	unpacked->warnings = warnings;
	unpacked->pass = stream_open(fd, codec);
	unpacked->compressed_size = fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
	// Not from malloc, where ASan would spend milliseconds on marking all of it.
	unpacked->pool = mmap(NULL, LIMIT_KEPT_BYTES, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	must_allocate(unpacked->pool == MAP_FAILED ? NULL : unpacked->pool);
	unpacked->scratch = -1;
	return unpacked;
}

void unpacked_close(struct unpacked *unpacked)
{
	if (!unpacked)
		return;
	if (unpacked->scratch_map.data)
		munmap((void *)unpacked->scratch_map.data, unpacked->scratch_map.size);
	close_indirect(&unpacked->scratch);
	stream_close(unpacked->pass);
	stream_close(unpacked->replay);
	vec_deinit(&unpacked->extents);
	arena_deinit(&unpacked->arena);
	munmap(unpacked->pool, LIMIT_KEPT_BYTES);
	free(unpacked);
}

static bool fail_scratch(struct unpacked *unpacked, int cause)
{
	unpacked->scratch_failed = true;
	unpacked->failure = arena_printf(&unpacked->arena, "a temporary file cannot be written: %s",
					 strerror(cause));
	warnings_add(unpacked->warnings, "part of the compressed core was not read, because %s",
		     unpacked->failure);
	return false;
}

static bool have_scratch(struct unpacked *unpacked)
{
	if (unpacked->scratch >= 0 || unpacked->scratch_failed)
		return !unpacked->scratch_failed;
	unpacked->scratch = host_open_scratch(unpacked->host);
	return unpacked->scratch >= 0 || fail_scratch(unpacked, -unpacked->scratch);
}

static bool is_zero(const struct unpacked *unpacked, struct bytes page)
{
	return memcmp(page.data, unpacked->zeros, page.size) == 0;
}

// Pages of zeros are left as holes.
static bool write_scratch(struct unpacked *unpacked, uint64_t offset, struct bytes bytes)
{
	if (!have_scratch(unpacked))
		return false;
	for (size_t start = 0; start < bytes.size;) {
		size_t end = start;

		while (end < bytes.size && !is_zero(unpacked, bytes_slice(bytes, end, PAGE)))
			end = MIN(end + PAGE, bytes.size);
		while (start < end) {
			ssize_t count = pwrite(unpacked->scratch, bytes.data + start, end - start,
					       (off_t)(offset + start));

			if (count <= 0)
				return fail_scratch(unpacked, count ? errno : ENOSPC);
			start += (size_t)count;
		}
		start += PAGE;
	}
	return true;
}

static void add_extent(struct unpacked *unpacked, uint64_t offset, size_t size, enum place place)
{
	if (unpacked->extents.count && vec_last(&unpacked->extents)->range.end == offset &&
	    vec_last(&unpacked->extents)->place == place)
		vec_last(&unpacked->extents)->range.end += size;
	else
		vec_push(&unpacked->extents, (struct extent){ { offset, offset + size },
							      place,
							      (uint32_t)unpacked->pool_used });
}

static bool is_wanted(struct unpacked *unpacked, uint64_t offset, size_t size)
{
	if (!unpacked->wanted)
		return true;
	while (unpacked->wanted < unpacked->wanted_end && unpacked->wanted->end <= offset)
		unpacked->wanted++;
	return unpacked->wanted < unpacked->wanted_end && unpacked->wanted->start < offset + size;
}

static void keep_chunk(struct unpacked *unpacked, uint64_t offset, struct bytes chunk)
{
	for (size_t at = 0; at < chunk.size; at += PAGE) {
		struct bytes page = bytes_slice(chunk, at, PAGE);
		bool wanted = is_wanted(unpacked, offset + at, page.size);
		bool is_full = unpacked->pool_used == LIMIT_KEPT_BYTES;

		if (!wanted && (is_full || unpacked->spare_used == LIMIT_SPARE_BYTES)) {
			unpacked->has_skipped = true;
			continue;
		}
		if (is_full) {
			struct bytes rest = bytes_slice(chunk, at, SIZE_MAX);

			if (write_scratch(unpacked, offset + at, rest))
				add_extent(unpacked, offset + at, rest.size, PLACE_SCRATCH);
			return;
		}
		if (is_zero(unpacked, page)) {
			add_extent(unpacked, offset + at, page.size, PLACE_ZEROS);
			continue;
		}
		add_extent(unpacked, offset + at, page.size, PLACE_POOL);
		memcpy(unpacked->pool + unpacked->pool_used, page.data, page.size);
		unpacked->pool_used += PAGE;
		unpacked->spare_used += wanted ? 0 : PAGE;
	}
}

static struct bytes next_chunk(struct unpacked *unpacked, struct stream *stream)
{
	if (stream->position && stream->position % (4 * MIB) == 0)
		host_progress(unpacked->host, "decompressing the core", stream->file_position,
			      unpacked->compressed_size);
	return (struct bytes){ unpacked->chunk, stream_read(stream, unpacked->chunk, CHUNK) };
}

static void pass_until(struct unpacked *unpacked, uint64_t end)
{
	struct stream *pass = unpacked->pass;

	while (unpacked->size < end && pass->status == STREAM_FLOWING) {
		keep_chunk(unpacked, unpacked->size, next_chunk(unpacked, pass));
		unpacked->size = pass->position;
	}
}

const char *unpacked_failure(const struct unpacked *unpacked)
{
	if (unpacked->pass->status == STREAM_DAMAGED)
		return "its compressed data is damaged";
	if (unpacked->pass->status == STREAM_EXCESSIVE)
		return "it expands beyond the limit for a file of its size";
	if (unpacked->pass->status == STREAM_UNREADABLE)
		return strerror(unpacked->pass->read_error);
	return unpacked->failure;
}

uint64_t unpacked_finish(struct unpacked *unpacked, uint64_t size, const struct range *wanted,
			 size_t count)
{
	static const struct range nothing;
	struct stream *pass = unpacked->pass;

	unpacked->wanted = count ? wanted : &nothing;
	unpacked->wanted_end = unpacked->wanted + count;
	pass_until(unpacked, size);
	while (pass->status == STREAM_FLOWING && pass->position < size + MAX_TRAILING_BYTES)
		next_chunk(unpacked, pass);
	unpacked->is_finished = true;
	if (pass->status == STREAM_DAMAGED)
		warnings_add(unpacked->warnings,
			     "the %s data is damaged, so some of the core's memory may be wrong",
			     pass->codec->name);
	else if (pass->status == STREAM_UNREADABLE || pass->status == STREAM_EXCESSIVE)
		warnings_add(unpacked->warnings, "the core cannot be read to its end: %s",
			     unpacked_failure(unpacked));
	return unpacked->size;
}

// The second pass goes no further than is needed, and resumes from there.
static bool replay_until(struct unpacked *unpacked, uint64_t end)
{
	if (!unpacked->replay)
		unpacked->replay = stream_open(unpacked->pass->fd, unpacked->pass->codec);

	struct stream *replay = unpacked->replay;

	while (replay->position < end && replay->status == STREAM_FLOWING &&
	       have_scratch(unpacked)) {
		uint64_t offset = replay->position;

		write_scratch(unpacked, offset, next_chunk(unpacked, replay));
	}
	return replay->position >= end && !unpacked->scratch_failed;
}

// Maps the scratch file again if the pass has gone on since. That happens only before
// unpacked_finish(), when no view has been given out.
static struct bytes scratch_view(struct unpacked *unpacked, uint64_t offset, uint64_t end)
{
	struct bytes *map = &unpacked->scratch_map;

	if (map->size < unpacked->size) {
		void *data = MAP_FAILED;

		if (ftruncate(unpacked->scratch, (off_t)unpacked->size) == 0)
			data = mmap(NULL, unpacked->size, PROT_READ, MAP_SHARED, unpacked->scratch,
				    0);
		if (data == MAP_FAILED) {
			fail_scratch(unpacked, errno);
			return (struct bytes){ 0 };
		}
		if (map->data)
			munmap((void *)map->data, map->size);
		*map = (struct bytes){ data, unpacked->size };
	}
	return bytes_slice(*map, offset, end - offset);
}

struct bytes unpacked_view(struct unpacked *unpacked, uint64_t offset)
{
	const struct extent *extent =
		RANGE_FIND(unpacked->extents.items, unpacked->extents.count, offset);

	if (!extent) {
		if (offset >= unpacked->size || !replay_until(unpacked, offset + 1))
			return (struct bytes){ 0 };
		return scratch_view(unpacked, offset, unpacked->replay->position);
	}

	uint64_t size = extent->range.end - offset;

	if (extent->place == PLACE_SCRATCH)
		return scratch_view(unpacked, offset, extent->range.end);
	if (extent->place == PLACE_ZEROS)
		return (struct bytes){ unpacked->zeros, MIN(size, PAGE) };
	return (struct bytes){
		unpacked->pool + extent->pool_offset + (offset - extent->range.start), size
	};
}

bool unpacked_is_at_hand(const struct unpacked *unpacked, uint64_t offset)
{
	return offset >= unpacked->size ||
	       (unpacked->replay && offset < unpacked->replay->position) ||
	       RANGE_FIND(unpacked->extents.items, unpacked->extents.count, offset);
}

bool unpacked_has_skipped(const struct unpacked *unpacked)
{
	return unpacked->has_skipped;
}

struct bytes unpacked_span(struct unpacked *unpacked, uint64_t offset, size_t size)
{
	if (!unpacked->is_finished)
		pass_until(unpacked, offset + size);
	if (offset >= unpacked->size)
		return (struct bytes){ 0 };
	size = MIN(size, unpacked->size - offset);

	uint8_t *copy = arena_alloc(&unpacked->arena, size, 1);
	size_t done = 0;

	while (done < size) {
		struct bytes piece =
			bytes_slice(unpacked_view(unpacked, offset + done), 0, size - done);

		if (!piece.data)
			break;
		if (piece.data != unpacked->zeros)
			memcpy(copy + done, piece.data, piece.size);
		done += piece.size;
	}
	return (struct bytes){ done ? copy : NULL, done };
}
