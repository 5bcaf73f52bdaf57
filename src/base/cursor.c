#include "base/cursor.h"

static uint64_t read_leb(struct cursor *in, unsigned *ret_bits)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64 && !in->failed; shift += 7) {
		uint8_t byte = cursor_u8(in);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80) && !in->failed) {
			*ret_bits = MIN(shift + 7, 64);
			return value;
		}
	}
	in->failed = true;
	*ret_bits = 64;
	return 0;
}

uint64_t cursor_uleb(struct cursor *in)
{
	unsigned bits;

	return read_leb(in, &bits);
}

int64_t cursor_sleb(struct cursor *in)
{
	unsigned bits;
	uint64_t value = read_leb(in, &bits);

	return sign_extend(value, bits);
}

const char *cursor_string(struct cursor *in)
{
	size_t left = cursor_left(in);
	size_t length = left ? strnlen((const char *)in->bytes.data + in->position, left) : 0;
	struct bytes text = cursor_take(in, length + 1);

	return text.data ? (const char *)text.data : "";
}
