#include "output/json_writer.h"

#include <inttypes.h>
#include <json-c/linkhash.h>

#include "output/buffer.h"
#include "output/escape.h"

static void break_line(const struct json_writer *writer)
{
	static const char indent[] = "\n                ";

	if (!writer->is_one_line)
		fwrite_unlocked(indent, 1, MIN(1 + 2 * writer->depth, sizeof(indent) - 1),
				writer->stream);
}

static void put_key(const struct json_writer *writer, const char *key)
{
	putc_unlocked('"', writer->stream);
	fputs_unlocked(key, writer->stream);
	fputs_unlocked(writer->is_one_line ? "\":" : "\": ", writer->stream);
}

static void begin_item(struct json_writer *writer, const char *key)
{
	if (writer->depth) {
		if (writer->has_item)
			putc_unlocked(',', writer->stream);
		break_line(writer);
	}
	if (key)
		put_key(writer, key);
	writer->has_item = true;
}

void json_open(struct json_writer *writer, const char *key, char bracket)
{
	begin_item(writer, key);
	putc_unlocked(bracket, writer->stream);
	writer->depth++;
	writer->has_item = false;
}

void json_close(struct json_writer *writer, char bracket)
{
	writer->depth--;
	if (writer->has_item)
		break_line(writer);
	putc_unlocked(bracket, writer->stream);
	if (!writer->depth)
		putc_unlocked('\n', writer->stream);
	writer->has_item = true;
}

// json-c passes invalid UTF-8, C1 controls and bidi controls through.
static void serialise(const struct json_writer *writer, FILE *stream, json_object *value)
{
	int flags = JSON_C_TO_STRING_NOSLASHESCAPE;

	if (!writer->is_one_line)
		flags |= JSON_C_TO_STRING_SPACED;
	escape_write(stream, ESCAPE_JSON,
		     must_allocate((void *)json_object_to_json_string_ext(value, flags)));
	json_object_put(value);
}

void json_put(struct json_writer *writer, const char *key, json_object *value)
{
	begin_item(writer, key);
	serialise(writer, writer->stream, value);
}

void json_put_members(struct json_writer *writer, json_object *object)
{
	json_object_iter member;

	json_object_object_foreachC(object, member)
		json_put(writer, member.key, json_object_get(member.val));
	json_object_put(object);
}

char *json_render(const struct json_writer *writer, json_object *value)
{
	struct buffer buffer;

	serialise(writer, buffer_open(&buffer), value);
	return buffer_close(&buffer);
}

void json_put_rendered(struct json_writer *writer, const char *text)
{
	begin_item(writer, NULL);
	fputs_unlocked(text, writer->stream);
}

void json_put_extended(struct json_writer *writer, const char *text, const char *key,
		       json_object *value)
{
	const char *closing = writer->is_one_line ? "}" : " }";

	begin_item(writer, NULL);
	fwrite_unlocked(text, 1, strlen(text) - strlen(closing), writer->stream);
	fputs_unlocked(writer->is_one_line ? "," : ", ", writer->stream);
	put_key(writer, key);
	serialise(writer, writer->stream, value);
	fputs_unlocked(closing, writer->stream);
}

json_object *json_text(const char *text)
{
	return text ? must_allocate(json_object_new_string(text)) : NULL;
}

json_object *json_address(uint64_t address)
{
	char text[sizeof("0x") + 16];

	snprintf(text, sizeof(text), "0x%" PRIx64, address);
	return json_text(text);
}

json_object *json_integer(int64_t number)
{
	return must_allocate(json_object_new_int64(number));
}

json_object *json_flag(bool flag)
{
	return must_allocate(json_object_new_boolean(flag));
}

json_object *json_new_object(void)
{
	return must_allocate(json_object_new_object());
}

json_object *json_new_array(void)
{
	return must_allocate(json_object_new_array());
}

void json_add(json_object *object, const char *key, json_object *value)
{
	unsigned flags = JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT;

	if (json_object_object_add_ex(object, key, value, flags) != 0)
		must_allocate(NULL);
}

void json_append(json_object *array, json_object *value)
{
	if (json_object_array_add(array, value) != 0)
		must_allocate(NULL);
}

static json_object *json_field(const struct field *field, const void *record)
{
	switch (field->type) {
	case FIELD_TEXT:
		return json_text(field_get_text(field, record));
	case FIELD_FLAG:
		return json_flag(field_get(field, record));
	case FIELD_ADDRESS:
		return json_address(field_get(field, record));
	case FIELD_ENUM:
		return json_text(field->names->items[field_get(field, record)]);
	default:
		return json_integer((int64_t)field_get(field, record));
	}
}

void json_add_fields(json_object *object, const struct field *fields, const void *record)
{
	for (const struct field *field = fields; field->name; field++) {
		if (field_is_known(field, record))
			json_add(object, field->name, json_field(field, record));
		else if (field->presence != OMITTED_IF_ZERO)
			json_add(object, field->name, NULL);
	}
}

json_object *json_record(const struct field *fields, const void *record)
{
	json_object *object = json_new_object();

	json_add_fields(object, fields, record);
	return object;
}
