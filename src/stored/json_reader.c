#include "stored/json_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <json-c/json_object.h>
#include <stdio.h>
#include <string.h>

#include "base/limits.h"

#define READ_SIZE (64 * KIB)

void json_reader_init(struct json_reader *reader, struct bytes start, int fd)
{
	*reader = (struct json_reader){ .fd = fd, .window = start, .line = 1 };
	reader->tokener = must_allocate(json_tokener_new());
	json_tokener_set_flags(reader->tokener, JSON_TOKENER_STRICT);
}

void json_reader_deinit(struct json_reader *reader)
{
	json_tokener_free(reader->tokener);
	free(reader->buffer);
}

static bool fail(struct json_reader *reader, const char *cause)
{
	if (!reader->is_broken)
		error_set(&reader->fault, "broken JSON at line %" PRIu64 ": %s", reader->line,
			  cause);
	reader->is_broken = true;
	return false;
}

void json_reject(struct json_reader *reader, const char *format, ...)
{
	char cause[sizeof(reader->fault.message) / 2];
	va_list arguments;

	if (!json_reader_ok(reader))
		return;
	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	error_set(&reader->fault, "line %" PRIu64 ": %s", reader->line, cause);
	reader->has_rejected = true;
}

// Reads more, keeping what has not been taken. False at the end.
static bool refill(struct json_reader *reader)
{
	size_t kept = reader->window.size - reader->at;

	if (reader->fd < 0)
		return false;
	if (reader->at)
		memmove(reader->buffer, reader->buffer + reader->at, kept);
	if (reader->capacity < kept + READ_SIZE) {
		reader->capacity = 2 * kept + READ_SIZE;
		reader->buffer = must_allocate(realloc(reader->buffer, reader->capacity));
	}

	ssize_t got = TEMP_FAILURE_RETRY(read(reader->fd, reader->buffer + kept, READ_SIZE));

	reader->window = (struct bytes){ reader->buffer, kept + (size_t)MAX(got, 0) };
	reader->at = 0;
	if (got < 0)
		reader->read_errno = errno;
	if (got <= 0)
		reader->fd = -1;
	return got > 0;
}

static inline int peek(struct json_reader *reader, size_t ahead)
{
	while (reader->at + ahead >= reader->window.size)
		if (!refill(reader))
			return EOF;
	return reader->window.data[reader->at + ahead];
}

static bool is_space(int c)
{
	return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static bool starts_log_line(struct json_reader *reader, size_t ahead)
{
	for (const char *c = "{\"schema_version\""; *c; c++)
		if (peek(reader, ahead++) != *c)
			return false;
	return true;
}

// A line of NDJSON that is cut short must not swallow the next.
static bool pass_newline(struct json_reader *reader, size_t ahead)
{
	if (reader->is_log_line && starts_log_line(reader, ahead + 1))
		return fail(reader, "it is cut short");
	reader->line++;
	return true;
}

static int peek_token(struct json_reader *reader)
{
	int c;

	while (is_space(c = peek(reader, 0)) && (c != '\n' || pass_newline(reader, 0)))
		reader->at++;
	return reader->is_broken ? EOF : c;
}

static bool expect(struct json_reader *reader, char token, const char *cause)
{
	int c = peek_token(reader);

	if (c != token)
		return fail(reader, c == EOF ? "it is cut short" : cause);
	reader->at++;
	return true;
}

bool json_next_document(struct json_reader *reader)
{
	reader->is_log_line = false;
	// Files that were joined can each have one.
	while (peek_token(reader) == 0xef && peek(reader, 1) == 0xbb && peek(reader, 2) == 0xbf)
		reader->at += 3;

	int first = peek_token(reader), second = first == EOF ? EOF : peek(reader, 1);

	if (first == 0xff || first == 0xfe || (!first && second > 0) || (first == '{' && !second)) {
		error_set(&reader->fault, "it is in UTF-16 or UTF-32; save it as UTF-8");
		reader->is_broken = true;
		reader->at++; // or recovery could return to this very byte
	}
	reader->is_log_line = starts_log_line(reader, 0);
	reader->key[0] = '\0';
	return first != EOF;
}

void json_recover(struct json_reader *reader)
{
	int previous = reader->at ? reader->window.data[reader->at - 1] : EOF;

	for (int c; reader->is_broken && (c = peek(reader, 0)) != EOF; previous = c) {
		if (c == '{' && previous == '\n')
			break;
		reader->line += c == '\n';
		reader->at++;
	}
	reader->is_broken = reader->has_rejected = false;
}

// Inside brackets, nearly all bytes matter only for whether they are quotes. Returns how many such
// are at hand after the first `size` of the value.
static size_t measure_plain(const struct json_reader *reader, size_t size, bool *in_string)
{
	static const bool is_special[256] = {
		[0] = true,   ['\n'] = true, ['\\'] = true, ['['] = true,
		[']'] = true, ['{'] = true,  ['}'] = true
	};
	struct bytes rest =
		bytes_slice(reader->window, reader->at + size, LIMIT_STORED_ITEM_SIZE - size);
	size_t count = 0, quotes = 0;

	for (; count < rest.size && !is_special[rest.data[count]]; count++)
		quotes += rest.data[count] == '"';
	*in_string ^= quotes % 2;
	return count;
}

// The size of the next value, found from its quotes and brackets alone. What is not to be kept is
// passed over at once, and so has no limit.
static size_t measure_value(struct json_reader *reader, bool keep)
{
	size_t size = 0, depth = 0;
	bool in_string = false, is_escaped = false, has_started = false;

	if (peek_token(reader) == EOF)
		return fail(reader, "it is cut short");
	for (;; has_started = true) {
		if (depth && !is_escaped)
			*(keep ? &size : &reader->at) += measure_plain(reader, size, &in_string);

		int c = peek(reader, size);
		bool is_delimiter = c == EOF || c == ',' || c == ':' || c == '}' || c == ']';

		if (!in_string && !depth && (is_delimiter || is_space(c)))
			return has_started ? size : fail(reader, "a value is missing");
		if (c == EOF || (in_string && c == '\n'))
			return fail(reader, "it is cut short");
		// Or a device or a file of holes would be skipped to its end, as one value.
		if (c == 0)
			return fail(reader, "it holds a zero byte");
		if (size == LIMIT_STORED_ITEM_SIZE)
			return fail(reader, "one item is larger than 1 MiB");
		if (c == '\n' && !pass_newline(reader, size))
			return 0;
		*(keep ? &size : &reader->at) += 1;
		if (in_string) {
			in_string = is_escaped || c != '"';
			is_escaped = !is_escaped && c == '\\';
			continue;
		}
		in_string = c == '"';
		depth += c == '{' || c == '[';
		if ((c == '}' || c == ']') && --depth == 0)
			return size;
	}
}

void json_skip(struct json_reader *reader)
{
	measure_value(reader, false);
}

struct bytes json_take_text(struct json_reader *reader)
{
	size_t size = measure_value(reader, true);
	struct bytes text = bytes_slice(reader->window, reader->at, size);

	reader->at += size;
	return text;
}

json_object *json_parse(struct json_reader *reader, struct bytes text)
{
	json_tokener *tokener = reader->tokener;

	if (reader->is_broken)
		return NULL;
	json_tokener_reset(tokener);

	json_object *value =
		json_tokener_parse_ex(tokener, (const char *)text.data, (int)text.size);

	// A number or a literal could go on, for all that json-c knows.
	if (json_tokener_get_error(tokener) == json_tokener_continue)
		value = json_tokener_parse_ex(tokener, "", 1);
	if (json_tokener_get_error(tokener) != json_tokener_success)
		fail(reader, json_tokener_error_desc(json_tokener_get_error(tokener)));
	return value;
}

json_object *json_take(struct json_reader *reader)
{
	return json_parse(reader, json_take_text(reader));
}

bool json_enter(struct json_reader *reader, char bracket)
{
	if (peek_token(reader) != bracket) {
		json_reject(reader, "expected %s%s%s", bracket == '{' ? "an object" : "a list",
			    reader->key[0] ? " in " : "", reader->key);
		json_skip(reader);
		return false;
	}
	reader->at++;
	reader->is_first = true;
	return true;
}

static bool next_in(struct json_reader *reader, char closing)
{
	bool is_first = reader->is_first;

	reader->is_first = false;
	if (peek_token(reader) == closing) {
		reader->at++;
		return false;
	}
	return is_first ? !reader->is_broken : expect(reader, ',', "expected a comma");
}

bool json_next_item(struct json_reader *reader)
{
	return next_in(reader, ']');
}

bool json_next_member(struct json_reader *reader)
{
	if (!next_in(reader, '}'))
		return false;

	int first = peek_token(reader);

	if (first != '"' && first != EOF)
		return fail(reader, "expected a name in double quotes");

	AUTO_JSON json_object *key = json_take(reader);
	bool fits = key && (size_t)json_object_get_string_len(key) < sizeof(reader->key);

	snprintf(reader->key, sizeof(reader->key), "%s", fits ? json_object_get_string(key) : "");
	return expect(reader, ':', "expected a colon");
}

bool json_key_is(const struct json_reader *reader, const char *key)
{
	return strcmp(reader->key, key) == 0;
}
