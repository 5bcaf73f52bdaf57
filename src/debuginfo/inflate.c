#include "debuginfo/inflate.h"

#include <isa-l/igzip_lib.h>
#include <stdio.h>
#include <zstd.h>

#include "base/limits.h"

#define LARGE_SECTION (64 * MIB)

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

struct stream {
	struct bytes stored;
	size_t read;
	bool is_at_end; // and any checksum was right
	struct inflate_state *zlib;
	ZSTD_DCtx *zstd;
};

static void stream_deinit(struct stream *stream)
{
	free(stream->zlib);
	ZSTD_freeDCtx(stream->zstd);
}

static bool step_zlib(struct stream *stream, ZSTD_outBuffer *out)
{
	struct inflate_state *state = stream->zlib;

	state->next_in = (uint8_t *)stream->stored.data + stream->read;
	state->avail_in = (uint32_t)MIN(stream->stored.size - stream->read, GIB);
	state->next_out = (uint8_t *)out->dst + out->pos;
	state->avail_out = (uint32_t)(out->size - out->pos);

	int status = isal_inflate(state);

	stream->read = (size_t)(state->next_in - stream->stored.data);
	stream->is_at_end = state->block_state == ISAL_BLOCK_FINISH;
	out->pos = out->size - state->avail_out;
	return status == ISAL_DECOMP_OK;
}

// Linkers that compress on many threads write many frames, so an end need not be the last.
static bool step_zstd(struct stream *stream, ZSTD_outBuffer *out)
{
	ZSTD_inBuffer in = { stream->stored.data, stream->stored.size, stream->read };
	size_t wanted = ZSTD_decompressStream(stream->zstd, out, &in);

	stream->read = in.pos;
	stream->is_at_end = wanted == 0;
	return !ZSTD_isError(wanted);
}

static bool read_piece(struct stream *stream, ZSTD_outBuffer out, bool is_last)
{
	while (out.pos < out.size || (is_last && !stream->is_at_end)) {
		size_t before = stream->read + out.pos;

		if (!(stream->zlib ? step_zlib : step_zstd)(stream, &out) ||
		    (stream->read + out.pos == before &&
		     !(out.pos == out.size && stream->is_at_end)))
			return false;
	}
	return true;
}

bool inflate_pieces(const struct stored_section *section, inflate_sink *sink, void *context)
{
	CLEANUP(stream_deinit) struct stream stream = { .stored = section->stored };

	if (section->compression == COMPRESSION_ZLIB) {
		stream.zlib = must_allocate(malloc(sizeof(*stream.zlib)));
		isal_inflate_init(stream.zlib);
		stream.zlib->crc_flag = ISAL_ZLIB;
	} else if (section->compression == COMPRESSION_ZSTD) {
		stream.zstd = must_allocate(ZSTD_createDCtx());
	} else {
		return false;
	}

	AUTO_FREE uint8_t *piece = must_allocate(malloc(MIN(section->size, INFLATE_PIECE_SIZE)));

	for (size_t left = section->size, size; left > 0; left -= size) {
		size = MIN(left, INFLATE_PIECE_SIZE);
		if (!read_piece(&stream, (ZSTD_outBuffer){ piece, size, 0 }, size == left))
			return false;
		sink(context, (struct bytes){ piece, size }, stream.read);
	}
	return true;
}

static void copy_piece(void *context, struct bytes piece, UNUSED size_t read)
{
	uint8_t **out = context;

	*out = mempcpy(*out, piece.data, piece.size);
}

bool inflate_section(const struct stored_section *section, uint8_t *out)
{
	if (section->compression != COMPRESSION_NONE)
		return inflate_pieces(section, copy_piece, &out);
	memcpy(out, section->stored.data, section->size);
	return true;
}
