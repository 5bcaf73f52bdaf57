// Streams of a made-up format, which expands without the cost of writing anything.
#include "unit.h"

#include <sys/mman.h>

#include "core/stream.h"

static void *open_nothing(void)
{
	return NULL;
}

static enum codec_step expand(struct codec_buffers *buffers, size_t ratio)
{
	size_t taken = MIN(buffers->in.size, howmany(buffers->room, ratio));

	buffers->in = bytes_slice(buffers->in, taken, SIZE_MAX);
	buffers->room -= MIN(buffers->room, taken * ratio);
	return CODEC_WITHIN_FRAME;
}

static enum codec_step expand_like_zeros(void *state, struct codec_buffers *buffers)
{
	return expand(buffers, 32768);
}

static enum codec_step expand_like_a_heap(void *state, struct codec_buffers *buffers)
{
	return expand(buffers, 1024);
}

// How many GiB a file of that size gives, and how it ends.
static uint64_t drain(enum codec_step (*step)(void *, struct codec_buffers *), uint64_t file_size,
		      enum stream_status expected)
{
	const struct codec codec = { "made-up", open_nothing, step, free };
	AUTO_CLOSE int fd = memfd_create("stream", 0);

	assert_int_equal(write(fd, "x", 1), 1);
	assert_int_equal(ftruncate(fd, (off_t)file_size), 0);

	struct stream *stream = stream_open(fd, &codec);

	while (stream_read(stream, NULL, GIB) == GIB)
		continue;

	uint64_t size = stream->position;

	assert_int_equal(stream->status, expected);
	stream_close(stream);
	return size / GIB;
}

static void a_sparse_core_of_128_gib_is_read(void **state)
{
	assert_int_equal(drain(expand_like_zeros, 4 * MIB, STREAM_ENDED), 128);
}

static void a_large_file_may_give_more(void **state)
{
	assert_int_equal(drain(expand_like_a_heap, 300 * MIB, STREAM_ENDED), 300);
}

static void a_bomb_of_2_tib_is_stopped(void **state)
{
	assert_in_range(drain(expand_like_zeros, 64 * MIB, STREAM_EXCESSIVE), 200, 210);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sparse_core_of_128_gib_is_read),
		cmocka_unit_test(a_large_file_may_give_more),
		cmocka_unit_test(a_bomb_of_2_tib_is_stopped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
