#include "patch.h"

#include "fuzz.h"

// The index of a word in four bytes, a kind in one, and an operand in eight.
#define PATCH_SIZE 13

enum patch_kind {
	SET_BYTE,
	SET_HALF,
	SET_WORD,
	ADD,
	COPY_WORD,
	COPY_NEIGHBOUR,
	POINT_AT_WORD,
	POINT_AT_NEIGHBOUR,
	PATCH_KINDS,
};

struct undo {
	uint8_t *bytes;
	uint64_t before;
};

static VEC(struct original *) originals;

struct original *original_new(struct byte_format format, void *context)
{
	struct original *original = NEW(struct original);

	*original = (struct original){ .format = format, .context = context };
	vec_push(&originals, original);
	return original;
}

void original_add_words(struct original *original, struct bytes bytes, uint64_t addr)
{
	size_t size = original->format.word_size;

	for (size_t at = 0; at + size <= bytes.size; at += size)
		vec_push(&original->words, (struct word){ (uint8_t *)bytes.data + at, addr + at });
}

static const struct word *word_at(const struct original *original, uint64_t index)
{
	return &original->words.items[index % original->words.count];
}

static uint64_t value_of(const struct original *original, uint64_t index)
{
	struct bytes bytes = { word_at(original, index)->bytes, original->format.word_size };
	struct cursor in = cursor_over(bytes, original->format);

	return cursor_word(&in);
}

static uint64_t with_bits(uint64_t word, unsigned at, unsigned count, uint64_t bits)
{
	uint64_t mask = (BIT(count) - 1) << at;

	return (word & ~mask) | (bits << at & mask);
}

static uint64_t patched(const struct original *original, uint32_t index, uint8_t kind,
			uint64_t operand)
{
	uint64_t old = value_of(original, index);
	unsigned width = 8 * original->format.word_size;
	// Of any magnitude and either sign alike.
	uint64_t number = (uint64_t)((int64_t)operand >> (operand % 64));
	uint64_t neighbour = index + (uint64_t)((int8_t)operand / 4);

	switch (kind % PATCH_KINDS) {
	case SET_BYTE:
		return with_bits(old, (operand >> 8) % width & ~7U, 8, operand);
	case SET_HALF:
		return with_bits(old, (operand >> 8) % width & 32, 32, number);
	case SET_WORD:
		return number;
	case ADD:
		return old + (uint64_t)(int8_t)operand;
	case COPY_WORD:
		return value_of(original, operand);
	case COPY_NEIGHBOUR:
		return value_of(original, neighbour);
	case POINT_AT_WORD:
		return word_at(original, operand)->addr;
	default:
		return word_at(original, neighbour)->addr;
	}
}

void patches_run(struct bytes input, void (*run)(void *context))
{
	struct cursor in = cursor_over(input, (struct byte_format){ 0 });
	const struct original *original = originals.items[cursor_u8(&in) % originals.count];
	size_t size = original->format.word_size;
	CLEANUP(vec_cleanup) VEC(struct undo) undos = { 0 };

	CHECK(original->words.count);
	while (cursor_left(&in) >= PATCH_SIZE) {
		uint32_t index = cursor_u32(&in);
		uint8_t kind = cursor_u8(&in);
		struct undo undo = { word_at(original, index)->bytes };

		memcpy(&undo.before, undo.bytes, size);
		vec_push(&undos, undo);
		store_uint(undo.bytes, size, original->format,
			   patched(original, index, kind, cursor_u64(&in)));
	}
	run(original->context);
	for (size_t i = undos.count; i-- > 0;)
		memcpy(undos.items[i].bytes, &undos.items[i].before, size);
}

size_t patches_mutate(uint8_t *data, size_t size, size_t room, unsigned seed)
{
	size_t count = size ? (size - 1) / PATCH_SIZE : 0;
	size_t which = rand_r(&seed) % 2 ? count : (size_t)rand_r(&seed) % (count + 1);
	size_t start = 1 + which * PATCH_SIZE;

	if (!size || start + PATCH_SIZE > room)
		return size;
	for (size_t i = 0; i < PATCH_SIZE; i++)
		data[start + i] = (uint8_t)(rand_r(&seed) >> 8);
	return MAX(size, start + PATCH_SIZE);
}
