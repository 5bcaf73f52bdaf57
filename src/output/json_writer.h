// Writes JSON as it is made, so that a long list never exists as a tree. json-c serialises each
// item; this adds only the brackets, commas and line breaks around them.
#pragma once

#include <json-c/json_object.h>
#include <stdio.h>

#include "report/fields.h"

struct json_writer {
	FILE *stream;
	bool is_one_line; // otherwise each item has a line of its own
	unsigned depth;
	bool has_item; // in the innermost open container
};

// A `key` is a literal that needs no escaping, or NULL inside an array and at the top.

// `bracket` is one of "{[" and "}]". Closing the outermost container ends the line.
void json_open(struct json_writer *writer, const char *key, char bracket);
void json_close(struct json_writer *writer, char bracket);

// Both take the value, which is NULL for null.
void json_put(struct json_writer *writer, const char *key, json_object *value);
void json_put_members(struct json_writer *writer, json_object *object);

// For an array item that is needed many times: renders it once, and takes it. The caller frees
// the text.
char *json_render(const struct json_writer *writer, json_object *value);
void json_put_rendered(struct json_writer *writer, const char *text);
// The same for an object that has members, with one more. Takes the value.
void json_put_extended(struct json_writer *writer, const char *text, const char *key,
		       json_object *value);

// Values. NULL text gives null.
json_object *json_text(const char *text);
json_object *json_address(uint64_t address);
json_object *json_integer(int64_t number);
json_object *json_flag(bool flag);
json_object *json_new_object(void);
json_object *json_new_array(void);
json_object *json_record(const struct field *fields, const void *record);

// Both take the value. The key must be new, and outlive the object.
void json_add(json_object *object, const char *key, json_object *value);
void json_append(json_object *array, json_object *value);
void json_add_fields(json_object *object, const struct field *fields, const void *record);
