// The one reader of untrusted bytes. Its failure sticks, so a parser checks once, at the end;
// after a failure every read gives 0.
#pragma once

#include <endian.h>
#include <string.h>

#include "base/util.h"

// How the crashed machine stores numbers.
struct byte_format {
	uint8_t word_size;
	bool big_endian;
};

struct cursor {
	struct bytes bytes;
	size_t position;
	struct byte_format format;
	bool failed;
};

static inline struct cursor cursor_over(struct bytes bytes, struct byte_format format)
{
	return (struct cursor){ .bytes = bytes, .format = format };
}

static inline size_t cursor_left(const struct cursor *in)
{
	return in->failed ? 0 : in->bytes.size - in->position;
}

static inline struct bytes cursor_take(struct cursor *in, uint64_t size)
{
	if (size > cursor_left(in))
		in->failed = true;
	if (in->failed || size == 0)
		return (struct bytes){ 0 };
	in->position += size;
	return (struct bytes){ in->bytes.data + in->position - size, size };
}

static inline void cursor_skip(struct cursor *in, uint64_t size)
{
	cursor_take(in, size);
}

static inline void cursor_seek(struct cursor *in, uint64_t position)
{
	if (position > in->bytes.size)
		in->failed = true;
	else
		in->position = position;
}

// An unsigned number of 1 to 8 bytes.
static inline uint64_t cursor_uint(struct cursor *in, size_t size)
{
	struct bytes raw = cursor_take(in, size);
	uint64_t value = 0;

	if (!raw.data || size > sizeof(value))
		return 0;
	memcpy(&value, raw.data, size);
	return in->format.big_endian ? be64toh(value) >> (64 - 8 * size) : le64toh(value);
}

static inline uint8_t cursor_u8(struct cursor *in)
{
	return (uint8_t)cursor_uint(in, 1);
}

static inline uint16_t cursor_u16(struct cursor *in)
{
	return (uint16_t)cursor_uint(in, 2);
}

static inline uint32_t cursor_u32(struct cursor *in)
{
	return (uint32_t)cursor_uint(in, 4);
}

static inline uint64_t cursor_u64(struct cursor *in)
{
	return cursor_uint(in, 8);
}

static inline uint64_t cursor_word(struct cursor *in)
{
	return in->format.word_size == 8 ? cursor_u64(in) : cursor_u32(in);
}

// The low `bits` bits of `value`, as a signed number.
static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
	return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

// Writes what cursor_uint() reads.
static inline void store_uint(uint8_t *out, size_t size, struct byte_format format, uint64_t value)
{
	uint64_t raw = format.big_endian ? htobe64(value << (64 - 8 * size)) : htole64(value);

	memcpy(out, &raw, size);
}

uint64_t cursor_uleb(struct cursor *in);
int64_t cursor_sleb(struct cursor *in);

// A string that ends inside the bytes, or "" and a failure.
const char *cursor_string(struct cursor *in);
