#include "stored/values.h"

#include <inttypes.h>
#include <json-c/json_util.h>
#include <string.h>

static bool has_type(struct json_reader *reader, const char *key, json_object *value,
		     json_type type)
{
	if (!json_object_is_type(value, type))
		json_reject(reader, "\"%s\" has type %s, not %s", key,
			    json_type_to_name(json_object_get_type(value)),
			    json_type_to_name(type));
	return json_object_is_type(value, type);
}

const char *value_text(struct json_reader *reader, struct arena *arena, const char *key,
		       json_object *value)
{
	if (!value || !has_type(reader, key, value, json_type_string))
		return NULL;
	return arena_strdup(arena, json_object_get_string(value));
}

int64_t value_integer(struct json_reader *reader, const char *key, json_object *value,
		      int64_t least, int64_t most)
{
	int64_t number = json_object_get_int64(value);
	// Some tools write 1 as 1.0.
	bool is_whole = json_object_is_type(value, json_type_double) &&
			json_object_get_double(value) == (double)number;

	if (!is_whole && !has_type(reader, key, value, json_type_int))
		return 0;
	if (number >= least && number <= most)
		return number;
	json_reject(reader, "\"%s\" cannot be %" PRId64, key, number);
	return 0;
}

uint64_t value_address(struct json_reader *reader, const char *key, json_object *value)
{
	if (!has_type(reader, key, value, json_type_string))
		return 0;

	const char *text = json_object_get_string(value);
	size_t digits = strncmp(text, "0x", 2) ? 0 : strspn(text + 2, "0123456789abcdefABCDEF");

	if (digits >= 1 && digits <= 16 && !text[2 + digits])
		return strtoull(text, NULL, 16);
	json_reject(reader, "\"%s\" is not an address: %.40s", key, text);
	return 0;
}

size_t value_length(struct json_reader *reader, const char *key, json_object *value)
{
	if (!value || !has_type(reader, key, value, json_type_array))
		return 0;
	return json_object_array_length(value);
}

static uint64_t value_scalar(struct json_reader *reader, const struct field *field,
			     json_object *value)
{
	const char *key = field->name;
	uint64_t number = 0;

	switch (field->type) {
	case FIELD_FLAG:
		return has_type(reader, key, value, json_type_boolean) &&
		       json_object_get_boolean(value);
	case FIELD_ADDRESS:
		return value_address(reader, key, value);
	case FIELD_ENUM:
		if (has_type(reader, key, value, json_type_string) &&
		    !names_find(field->names, json_object_get_string(value), &number))
			json_reject(reader, "\"%s\" cannot be %.40s", key,
				    json_object_get_string(value));
		return number;
	default:
		return (uint64_t)value_integer(
			reader, key, value, field->type == FIELD_COUNT ? 0 : INT64_MIN, INT64_MAX);
	}
}

static void set_field(struct json_reader *reader, struct arena *arena, const struct field *field,
		      json_object *value, void *record)
{
	if (field->type == FIELD_TEXT)
		field_set_text(field, record, value_text(reader, arena, field->name, value));
	else if (value && !field_set(field, record, value_scalar(reader, field, value)))
		json_reject(reader, "\"%s\" is out of range", field->name);
}

void value_record(struct json_reader *reader, struct arena *arena, const struct field *fields,
		  json_object *object, void *record)
{
	if (!has_type(reader, reader->key, object, json_type_object))
		return;
	for (const struct field *field = fields; field->name; field++)
		set_field(reader, arena, field, json_object_object_get(object, field->name),
			  record);
}

void take_field(struct json_reader *reader, struct arena *arena, const struct field *fields,
		void *record)
{
	for (const struct field *field = fields; field->name; field++) {
		if (json_key_is(reader, field->name)) {
			AUTO_JSON json_object *value = json_take(reader);

			set_field(reader, arena, field, value, record);
			return;
		}
	}
	json_skip(reader);
}

void take_record(struct json_reader *reader, struct arena *arena, const struct field *fields,
		 void *record)
{
	AUTO_JSON json_object *object = json_take(reader);

	value_record(reader, arena, fields, object, record);
}

const char **take_texts(struct json_reader *reader, struct arena *arena, size_t *ret_count)
{
	CLEANUP(vec_cleanup) VEC(const char *) texts = { 0 };

	for (bool more = json_enter(reader, '['); more && json_next_item(reader);) {
		AUTO_JSON json_object *value = json_take(reader);

		if (has_type(reader, reader->key, value, json_type_string))
			vec_push(&texts, value_text(reader, arena, reader->key, value));
	}
	*ret_count = texts.count;
	return arena_copy(arena, texts.items, texts.count, sizeof(*texts.items));
}
