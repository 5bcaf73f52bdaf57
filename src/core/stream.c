#include "core/stream.h"

#include <errno.h>
#include <string.h>

#include "base/limits.h"

// Of a frame's header: ISA-L 2.30 misreads a gzip header that arrives in pieces.
#define HEADER_ROOM (8 * KIB)

struct stream *stream_open(int fd, const struct codec *codec)
{
	struct stream *stream = NEW(struct stream);

	stream->fd = fd;
	stream->codec = codec;
	stream->decoder = codec->open();
	stream->is_between_frames = true;
	return stream;
}

void stream_close(struct stream *stream)
{
	if (stream)
		stream->codec->close(stream->decoder);
	free(stream);
}

// The file is read and not mapped, since mapped pages would count as this process's memory.
static void refill(struct stream *stream)
{
	uint64_t from = stream->file_position - stream->pending.size;
	ssize_t count = TEMP_FAILURE_RETRY(
		pread(stream->fd, stream->input, sizeof(stream->input), (off_t)from));

	if (count <= 0) {
		stream->status = count ? STREAM_UNREADABLE : STREAM_ENDED;
		stream->read_error = errno;
		return;
	}
	// libzstd and liblz4 disown the output of a call that meets a wrong checksum, so the file's
	// last byte has to come in a call of its own.
	count -= count > 1;
	stream->pending = (struct bytes){ stream->input, (size_t)count };
	stream->file_position = from + (size_t)count;
}

// xz allows zeros between streams, and tar or a block device leaves them at the end.
static void skip_padding(struct stream *stream)
{
	while (stream->pending.size && stream->pending.data[0] == 0)
		stream->pending = bytes_slice(stream->pending, 1, SIZE_MAX);
}

// More input is read only once the decoder has given all that it can without.
static void step(struct stream *stream, struct codec_buffers *buffers)
{
	size_t room = buffers->room;

	buffers->in = stream->pending;

	enum codec_step outcome = stream->codec->step(stream->decoder, buffers);
	bool is_stuck = buffers->room == room && buffers->in.size == stream->pending.size;

	stream->pending = buffers->in;
	stream->is_between_frames = outcome == CODEC_FRAME_END;
	if (outcome == CODEC_FRAME_END || (outcome == CODEC_WITHIN_FRAME && !is_stuck))
		return;
	if (outcome == CODEC_DAMAGED || stream->pending.size)
		stream->status = STREAM_DAMAGED;
	else
		refill(stream);
}

// False if the file holds no further frame.
static bool reach_frame(struct stream *stream)
{
	do {
		skip_padding(stream);
		if (stream->pending.size < HEADER_ROOM)
			refill(stream);
	} while (stream->status == STREAM_FLOWING && stream->pending.data[0] == 0);
	return stream->status == STREAM_FLOWING;
}

size_t stream_read(struct stream *stream, void *buffer, size_t size)
{
	struct codec_buffers buffers = { .out = buffer, .room = size };

	if (stream->position > LIMIT_FREE_EXPANSION + LIMIT_EXPANSION_RATIO * stream->file_position)
		stream->status = STREAM_EXCESSIVE;
	while (buffers.room && stream->status == STREAM_FLOWING) {
		if (!stream->is_between_frames || reach_frame(stream))
			step(stream, &buffers);
	}
	stream->position += size - buffers.room;
	return size - buffers.room;
}
