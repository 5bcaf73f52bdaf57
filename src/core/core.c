#include "core/core.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "core/reader.h"
#include "core/stream.h"

// The smallest page of any architecture. A view never ends inside one, unless the core does.
#define PAGE (4 * KIB)
// A read this close to the end of a segment is taken for the first of a stack.
#define SHALLOW_STACK (16 * KIB)
#define BELOW_FIRST_READ 256

static bool starts_elf_core(struct bytes start)
{
	if (!elf_has_magic(start) || start.size <= EI_DATA)
		return false;

	struct cursor in = cursor_over(
		start, (struct byte_format){ .big_endian = start.data[EI_DATA] == ELFDATA2MSB });

	cursor_skip(&in, EI_NIDENT);
	return cursor_u16(&in) == ET_CORE;
}

bool core_sniff(struct bytes start)
{
	return starts_elf_core(start) || codec_detect(start);
}

static struct bytes read_start(int fd, uint8_t buffer[CORE_SNIFF_SIZE])
{
	ssize_t count = pread(fd, buffer, CORE_SNIFF_SIZE, 0);

	return (struct bytes){ buffer, count > 0 ? (size_t)count : 0 };
}

bool core_is_core(int fd)
{
	uint8_t buffer[CORE_SNIFF_SIZE];
	struct bytes start = read_start(fd, buffer);
	const struct codec *codec = codec_detect(start);

	if (codec) {
		struct stream *stream = stream_open(fd, codec);

		start.size = stream_read(stream, buffer, sizeof(buffer));
		stream_close(stream);
	}
	return starts_elf_core(start);
}

static bool open_bytes(struct core *core, int fd, const struct host *host,
		       struct warnings *warnings, struct error *error)
{
	uint8_t buffer[CORE_SNIFF_SIZE];
	const struct codec *codec = codec_detect(read_start(fd, buffer));
	struct stat status;

	if (codec) {
		core->compression = codec->name;
		core->bytes->unpacked = unpacked_open(fd, codec, host, warnings);
		return true;
	}
	if (fstat(fd, &status) != 0)
		return error_set(error, "%s", strerror(errno));
	if (status.st_size == 0)
		return error_set(error, "not a core dump: it is empty");

	void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (data == MAP_FAILED)
		return error_set(error, "the core cannot be mapped: %s", strerror(errno));
	core->bytes->mapped = (struct bytes){ data, (size_t)status.st_size };
	return true;
}

bool core_ends_before(const struct core *core, const char *what, struct error *error)
{
	const char *cause = core->bytes->unpacked ? unpacked_failure(core->bytes->unpacked) : NULL;

	if (cause)
		return error_set(error, "the core cannot be read as far as %s: %s", what, cause);
	return error_set(error, "the core is truncated before %s", what);
}

static bool read_core(struct core *core, struct core_layout *layout, struct warnings *warnings,
		      struct error *error)
{
	if (!core_read_headers(core, layout, error) ||
	    !core_read_notes(core, layout, warnings, error))
		return false;

	uint64_t size = core->compression ? core_unpack(core, layout) : core->bytes->mapped.size;

	core->truncated = size < layout->size;
	if (core->truncated)
		warnings_add(warnings,
			     "the core is truncated: it has %" PRIu64 " of its %" PRIu64 " bytes",
			     size, layout->size);
	return true;
}

struct core *core_open(int fd, const struct host *host, struct warnings *warnings,
		       struct error *error)
{
	struct core *core = NEW(struct core);
	struct core_layout layout = { 0 };

	core->bytes = NEW(struct core_bytes);
	core->bytes->fd = fd;
	if (!open_bytes(core, fd, host, warnings, error) ||
	    !read_core(core, &layout, warnings, error)) {
		core_close(core);
		core = NULL;
	}
	vec_deinit(&layout.notes);
	return core;
}

void core_close(struct core *core)
{
	if (!core)
		return;
	if (core->bytes->mapped.data)
		munmap((void *)core->bytes->mapped.data, core->bytes->mapped.size);
	unpacked_close(core->bytes->unpacked);
	map_deinit(&core->bytes->copies);
	arena_deinit(&core->bytes->arena);
	free(core->bytes);
	vec_deinit(&core->segments);
	vec_deinit(&core->mappings);
	vec_deinit(&core->threads);
	free(core);
}

const struct core_segment *core_segment_at(const struct core *core, uint64_t addr)
{
	const struct core_segment *segments = core->segments.items;
	size_t *last = &core->bytes->last_segment;

	// Unwinding stays in one segment, and a walk over the mappings moves on to the next.
	for (size_t i = *last; i < MIN(*last + 2, core->segments.count); i++) {
		if (range_holds(segments[i].range, addr)) {
			*last = i;
			return &segments[i];
		}
	}

	const struct core_segment *found = RANGE_FIND(segments, core->segments.count, addr);

	if (found)
		*last = (size_t)(found - segments);
	return found;
}

const struct core_mapping *core_mapping_at(const struct core *core, uint64_t addr)
{
	return RANGE_FIND(core->mappings.items, core->mappings.count, addr);
}

// gdb does not align segments in the file, so a page of memory can straddle two pieces of it.
static struct bytes view_unpacked(struct core_bytes *bytes, const struct core_segment *segment,
				  uint64_t within)
{
	struct bytes view = unpacked_view(bytes->unpacked, segment->offset + within);

	if (!view.data || view.size >= PAGE - within % PAGE)
		return view;

	uint64_t page = segment->offset + within - within % PAGE;
	void **slot = map_slot_number(&bytes->copies, page);

	if (!*slot) {
		struct bytes joined = unpacked_span(bytes->unpacked, page, PAGE);

		*slot = arena_copy(&bytes->arena, &joined, 1, sizeof(joined));
	}
	return bytes_slice(*(struct bytes *)*slot, within % PAGE, PAGE);
}

// A fault in the mapping brings in 64 KiB, mostly of a stack's unused part. With thousands of
// threads, a copy of the used part takes half the time and a tenth of the memory.
static struct bytes view_plain(struct core_bytes *bytes, const struct core_segment *segment,
			       uint64_t within)
{
	struct bytes whole = bytes_slice(bytes->mapped, segment->offset, segment->dumped);

	if (within >= whole.size || whole.size < 2 * SHALLOW_STACK ||
	    whole.size - within > SHALLOW_STACK)
		return bytes_slice(whole, within, SIZE_MAX);

	void **slot = map_slot_number(&bytes->copies, segment->offset + whole.size);

	if (!*slot) {
		size_t size = whole.size - within + BELOW_FIRST_READ;
		struct bytes copy = { arena_alloc(&bytes->arena, size, 1), size };

		if (pread(bytes->fd, (void *)copy.data, size,
			  (off_t)(segment->offset + whole.size - size)) != (ssize_t)size)
			copy.size = 0;
		*slot = arena_copy(&bytes->arena, &copy, 1, sizeof(copy));
	}

	const struct bytes *top = *slot;
	size_t wanted = whole.size - within;

	return wanted <= top->size ? bytes_slice(*top, top->size - wanted, wanted)
				   : bytes_slice(whole, within, wanted);
}

struct bytes core_view(struct core *core, uint64_t addr)
{
	const struct core_segment *segment = core_segment_at(core, addr);

	if (!segment || addr - segment->range.start >= segment->dumped)
		return (struct bytes){ 0 };

	uint64_t within = addr - segment->range.start;

	if (core->bytes->unpacked)
		return bytes_slice(view_unpacked(core->bytes, segment, within), 0,
				   segment->dumped - within);
	return view_plain(core->bytes, segment, within);
}

bool core_is_at_hand(const struct core *core, uint64_t addr)
{
	if (!core->bytes->unpacked)
		return true;

	const struct core_segment *segment = core_segment_at(core, addr);

	return !segment || addr - segment->range.start >= segment->dumped ||
	       unpacked_is_at_hand(core->bytes->unpacked,
				   segment->offset + (addr - segment->range.start));
}

bool core_has_skipped(const struct core *core)
{
	return core->bytes->unpacked && unpacked_has_skipped(core->bytes->unpacked);
}

bool core_auxv(const struct core *core, uint64_t type, uint64_t *ret)
{
	struct cursor in = cursor_over(core->auxv, core->arch->format);

	for (;;) {
		uint64_t key = cursor_word(&in);
		uint64_t value = cursor_word(&in);

		if (in.failed || key == AT_NULL)
			return false;
		if (key == type) {
			*ret = value;
			return true;
		}
	}
}
