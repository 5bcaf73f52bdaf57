// Walks a JSON stream without holding it. The large containers are entered and their items taken
// one at a time; json-c parses each item.
//
// Faults stick, so a caller checks once. After a fault of syntax nothing more can be read. After a
// rejected value reading goes on, since a schema_version further on may explain it better.
#pragma once

#include <json-c/json_tokener.h>

#include "base/error.h"

struct json_reader {
	int fd; // -1 once it is read to its end
	struct bytes window;
	size_t at;
	uint8_t *buffer;
	size_t capacity;
	json_tokener *tokener;

	uint64_t line;
	bool is_log_line; // the document starts as our NDJSON does
	bool is_first;	  // no item of the innermost container has been read yet
	char key[32];	  // of the current member; empty if it is longer than any that we know

	bool is_broken, has_rejected;
	int read_errno;
	struct error fault;
};

// Reads `start` and then `fd`, of which one is empty or -1.
void json_reader_init(struct json_reader *reader, struct bytes start, int fd);
void json_reader_deinit(struct json_reader *reader);

static inline bool json_reader_ok(const struct json_reader *reader)
{
	return !reader->is_broken && !reader->has_rejected;
}

PRINTF_LIKE(2, 3) void json_reject(struct json_reader *reader, const char *format, ...);

// Whether another document follows. Passes over a byte-order mark, and refuses UTF-16.
bool json_next_document(struct json_reader *reader);
// Forgets the faults, and after one of syntax goes on to the next line that starts an object.
void json_recover(struct json_reader *reader);

// Enters the object or array that `bracket` opens. Any other value is rejected and skipped.
bool json_enter(struct json_reader *reader, char bracket);
// Each is false at the end of its container, which it leaves. Otherwise the caller takes a value.
bool json_next_member(struct json_reader *reader);
bool json_next_item(struct json_reader *reader);
bool json_key_is(const struct json_reader *reader, const char *key);

// The ways to take a value. The text is valid until the next read.
void json_skip(struct json_reader *reader);
struct bytes json_take_text(struct json_reader *reader);
json_object *json_take(struct json_reader *reader);

// The caller releases the value, which is NULL for null and after a fault.
json_object *json_parse(struct json_reader *reader, struct bytes text);

#define AUTO_JSON CLEANUP(json_release)

static inline void json_release(json_object **value)
{
	json_object_put(*value);
}
