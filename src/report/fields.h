// The report's plain members and their names in JSON. Writing and reading both follow these
// tables, so what one writes the other reads. docs/schema/ must agree with them.
#pragma once

#include "report/names.h"

// Raised only by a change that breaks the promise in docs/json.md.
#define SCHEMA_VERSION 1

enum field_type {
	FIELD_TEXT,
	FIELD_FLAG,
	FIELD_ADDRESS,
	FIELD_COUNT,
	FIELD_INTEGER, // signed
	FIELD_ENUM,
};

enum field_presence {
	PRESENT_ALWAYS,
	NULL_IF_ZERO,	     // unless its witness is set
	NULL_IF_UNWITNESSED, // whatever its value
	OMITTED_IF_ZERO,
};

// A place in a struct.
struct member {
	uint16_t offset, size;
};

// Each table ends with an entry that has no name.
struct field {
	const char *name;
	struct member member;
	enum field_type type;
	enum field_presence presence;
	struct member witness; // a flag or pointer that, when set, says that the value is known
	const struct names *names;
};

extern const struct field core_fields[], process_fields[]; // of struct report
extern const struct field crash_fields[], system_fields[], module_fields[];
extern const struct field thread_fields[], wait_fields[];
extern const struct field site_fields[], frame_fields[], variable_fields[];
extern const struct field failure_fields[];

// For any type but text. A signed value is extended.
uint64_t field_get(const struct field *field, const void *record);
// Also sets a witness that is a flag. False if the value does not fit.
bool field_set(const struct field *field, void *record, uint64_t value);

const char *field_get_text(const struct field *field, const void *record);
void field_set_text(const struct field *field, void *record, const char *text);

bool field_is_known(const struct field *field, const void *record);
