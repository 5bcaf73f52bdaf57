// JSON values to the report's types. One of the wrong type is rejected by its key, and gives zero.
#pragma once

#include <json-c/json_object.h>

#include "report/fields.h"
#include "stored/json_reader.h"

// Null gives NULL.
const char *value_text(struct json_reader *reader, struct arena *arena, const char *key,
		       json_object *value);
int64_t value_integer(struct json_reader *reader, const char *key, json_object *value,
		      int64_t least, int64_t most);
uint64_t value_address(struct json_reader *reader, const char *key, json_object *value);
// The length of a list, which may be null.
size_t value_length(struct json_reader *reader, const char *key, json_object *value);

// Sets the record's fields from an object's members. One that is absent is unknown.
void value_record(struct json_reader *reader, struct arena *arena, const struct field *fields,
		  json_object *object, void *record);
// Takes the current member's value if it is one of the fields, and otherwise skips it.
void take_field(struct json_reader *reader, struct arena *arena, const struct field *fields,
		void *record);
void take_record(struct json_reader *reader, struct arena *arena, const struct field *fields,
		 void *record);
// A list of strings, in the arena.
const char **take_texts(struct json_reader *reader, struct arena *arena, size_t *ret_count);
