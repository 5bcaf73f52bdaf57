// The compression libraries, each behind the same three calls.
#pragma once

#include "base/util.h"

// A step moves `in` and `out` past what it has used.
struct codec_buffers {
	struct bytes in;
	uint8_t *out;
	size_t room;
};

enum codec_step {
	CODEC_WITHIN_FRAME,
	CODEC_FRAME_END, // a further step starts on the next frame
	CODEC_DAMAGED,
};

struct codec {
	const char *name;
	void *(*open)(void);
	enum codec_step (*step)(void *state, struct codec_buffers *buffers);
	void (*close)(void *state);
};

// NULL if a file that starts with these bytes is not compressed.
const struct codec *codec_detect(struct bytes start);
