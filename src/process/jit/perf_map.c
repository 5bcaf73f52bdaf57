#include "process/jit/perf_map.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/limits.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
// Room for both numbers, however they are padded.
#define NUMBERS_SIZE 96

static struct bytes first_line(struct bytes text)
{
	size_t size = 0;

	while (size < text.size && text.data[size] != '\n' && text.data[size] != '\r')
		size++;
	return (struct bytes){ text.data, size };
}

static struct bytes trim_end(struct bytes line)
{
	while (line.size && isspace(line.data[line.size - 1]))
		line.size--;
	return line;
}

// A number and the blanks around it, which must not end the text.
static bool take_number(const char **text, uint64_t *ret)
{
	const char *start = *text + strspn(*text, " \t");
	char *end;

	errno = 0;
	*ret = strtoull(start, &end, 16);
	*text = end + strspn(end, " \t");
	return isxdigit((unsigned char)*start) && errno == 0 && *text > end;
}

// `ret_name` counts from the start of the line.
static bool parse_line(struct bytes line, struct range *ret, size_t *ret_name)
{
	char numbers[NUMBERS_SIZE + 1] = "";
	const char *rest = numbers;
	uint64_t size;

	memcpy(numbers, line.data, MIN(line.size, NUMBERS_SIZE));
	if (!take_number(&rest, &ret->start) || !take_number(&rest, &size))
		return false;
	*ret_name = (size_t)(rest - numbers);
	return !__builtin_add_overflow(ret->start, size, &ret->end);
}

void perf_map_parse(struct bytes text, struct jit_index *index, struct warnings *warnings)
{
	size_t mark = strlen(BYTE_ORDER_MARK), bad_count = 0, first_bad = 0;
	size_t at = text.size >= mark && memcmp(text.data, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;

	if (at < text.size && memchr(text.data, '\0', MIN(text.size, 4))) {
		warnings_add(warnings,
			     "the perf map is not used: it is UTF-16 or binary, not UTF-8");
		return;
	}
	for (size_t number = 1; at < text.size; number++) {
		struct bytes whole = first_line(bytes_slice(text, at, SIZE_MAX));
		struct bytes line = trim_end(whole);
		// A process that dies while it writes leaves a part of a line.
		bool may_be_cut = at + whole.size == text.size && number > 1;
		struct range range;
		size_t name;

		if (parse_line(line, &range, &name))
			jit_index_add(index, range, at + name);
		else if (line.size && !may_be_cut && bad_count++ == 0)
			first_bad = number;
		at += whole.size + 1;
		if (at < text.size && text.data[at - 1] == '\r' && text.data[at] == '\n')
			at++;
	}
	if (bad_count)
		warnings_add(warnings,
			     "line %zu of the perf map is not \"START SIZE NAME\" with numbers in "
			     "hex; lines left out: %zu",
			     first_bad, bad_count);
}

const char *perf_map_name(struct bytes text, uint64_t offset, struct arena *arena)
{
	struct bytes name = trim_end(first_line(bytes_slice(text, offset, LIMIT_NAME_LENGTH)));

	return arena_strndup(arena, (const char *)name.data, name.size);
}
