#include "debuginfo/inflate.h"

#include <isa-l/igzip_lib.h>
#include <stdio.h>
#include <zstd.h>

// Forty times the .debug_info of Ceph.
#define LIMIT_SECTION_SIZE (16 * GIB)
// Of a large section to its compressed size. The strings of heavily templated C++ reach about 10.
#define LIMIT_SECTION_RATIO 200
#define LARGE_SECTION (64 * MIB)

// Between reports of progress. Each step costs ISA-L a copy of its 32 KiB window.
#define STEP_SIZE (512 * KIB)

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

static struct stored_section after_header(struct cursor *in, uint32_t method, uint64_t size)
{
	struct bytes stored = cursor_take(in, cursor_left(in));

	if ((method != ELFCOMPRESS_ZLIB && method != ELFCOMPRESS_ZSTD) || !stored.data ||
	    size == 0 || size > MIN(LIMIT_SECTION_SIZE, SIZE_MAX / 2) ||
	    (size > LARGE_SECTION && size / LIMIT_SECTION_RATIO > stored.size))
		return (struct stored_section){ .compression = COMPRESSION_INVALID };
	return (struct stored_section){
		method == ELFCOMPRESS_ZLIB ? COMPRESSION_ZLIB : COMPRESSION_ZSTD,
		stored,
		(size_t)size,
	};
}

static struct stored_section parse_elf_header(struct bytes bytes, struct byte_format format)
{
	struct cursor in = cursor_over(bytes, format);
	uint32_t method = cursor_u32(&in);

	cursor_seek(&in, format.word_size);

	uint64_t size = cursor_word(&in);

	cursor_word(&in); // the alignment
	return after_header(&in, method, size);
}

static struct stored_section parse_gnu_header(struct bytes bytes)
{
	struct cursor in = cursor_over(bytes, (struct byte_format){ .big_endian = true });
	bool is_zlib =
		bytes_equal(cursor_take(&in, 4), (struct bytes){ (const uint8_t *)"ZLIB", 4 });
	uint64_t size = cursor_u64(&in);

	return after_header(&in, is_zlib ? ELFCOMPRESS_ZLIB : 0, size);
}

bool inflate_find(const struct elf_file *file, const char *name, struct stored_section *ret)
{
	struct elf_section section;
	char gnu_name[64];

	if (elf_file_section(file, name, &section)) {
		if (section.header.sh_flags & SHF_COMPRESSED)
			*ret = parse_elf_header(section.bytes, file->format);
		else
			*ret = (struct stored_section){ .stored = section.bytes,
							.size = section.bytes.size };
		return true;
	}
	snprintf(gnu_name, sizeof(gnu_name), ".z%s", name + 1);
	if (!elf_file_section(file, gnu_name, &section))
		return false;
	*ret = parse_gnu_header(section.bytes);
	return true;
}

static bool inflate_zlib(const struct stored_section *section, uint8_t *out,
			 inflate_progress *progress, void *context)
{
	AUTO_FREE struct inflate_state *state = must_allocate(malloc(sizeof(*state)));
	size_t read = 0, written = 0;

	isal_inflate_init(state);
	state->crc_flag = ISAL_ZLIB;
	while (state->block_state != ISAL_BLOCK_FINISH) {
		uint32_t offered = (uint32_t)MIN(section->stored.size - read, GIB);
		uint32_t room = (uint32_t)MIN(section->size - written, STEP_SIZE);

		state->next_in = (uint8_t *)section->stored.data + read;
		state->avail_in = offered;
		state->next_out = out + written;
		state->avail_out = room;
		if (isal_inflate(state) != ISAL_DECOMP_OK)
			return false;
		if (state->avail_in == offered && state->avail_out == room)
			break;
		read += offered - state->avail_in;
		written += room - state->avail_out;
		if (progress)
			progress(context, read, written);
	}
	return state->block_state == ISAL_BLOCK_FINISH && written == section->size;
}

static void free_zstd(ZSTD_DCtx **state)
{
	ZSTD_freeDCtx(*state);
}

// Linkers that compress on many threads write many frames.
static bool inflate_zstd(const struct stored_section *section, uint8_t *out,
			 inflate_progress *progress, void *context)
{
	CLEANUP(free_zstd) ZSTD_DCtx *state = must_allocate(ZSTD_createDCtx());
	ZSTD_inBuffer in = { section->stored.data, section->stored.size, 0 };
	size_t written = 0, wanted = 1;

	while (written < section->size || wanted > 0) {
		ZSTD_outBuffer step = { out + written, MIN(section->size - written, STEP_SIZE), 0 };
		size_t read = in.pos;

		wanted = ZSTD_decompressStream(state, &step, &in);
		if (ZSTD_isError(wanted) || (in.pos == read && step.pos == 0))
			return false;
		written += step.pos;
		if (progress)
			progress(context, in.pos, written);
	}
	return true;
}

bool inflate_section(const struct stored_section *section, uint8_t *out, inflate_progress *progress,
		     void *context)
{
	switch (section->compression) {
	case COMPRESSION_NONE:
		memcpy(out, section->stored.data, section->size);
		return true;
	case COMPRESSION_ZLIB:
		return inflate_zlib(section, out, progress, context);
	case COMPRESSION_ZSTD:
		return inflate_zstd(section, out, progress, context);
	default:
		return false;
	}
}
