// A compressed file, decompressed from its start, through any number of frames.
#pragma once

#include "core/codec.h"

enum stream_status {
	STREAM_FLOWING,
	STREAM_ENDED, // perhaps early: only the core's headers can tell
	STREAM_DAMAGED,
	STREAM_EXCESSIVE,  // it expands as only a bomb does
	STREAM_UNREADABLE, // `read_error` says why
};

struct stream {
	enum stream_status status;
	int read_error;
	uint64_t position; // bytes given out

	int fd;
	uint64_t file_position;
	const struct codec *codec;
	void *decoder;
	bool is_between_frames;
	struct bytes pending; // the part of `input` that is not yet decoded
	uint8_t input[128 * KIB];
};

// `fd` stays the caller's, and its file position is not used.
struct stream *stream_open(int fd, const struct codec *codec);
void stream_close(struct stream *stream);

// Gives fewer than `size` bytes only when the stream stops flowing.
size_t stream_read(struct stream *stream, void *buffer, size_t size);
