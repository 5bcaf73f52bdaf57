// The one place where text from a core is made harmless. The result is always valid UTF-8: a byte
// that is not is spelled out, as in "\xff".
#pragma once

#include <stdio.h>

#include "base/util.h"

enum escape {
	ESCAPE_PLAIN,  // also spells out controls, newlines too, and invisible formatting
	ESCAPE_MARKUP, // the same, for XML or HTML content or a quoted attribute
	ESCAPE_JSON,   // for JSON that is already serialised; those characters keep their meaning
};

void escape_write(FILE *stream, enum escape escape, const char *text);

// With ESCAPE_PLAIN. The caller frees it.
char *escape_copy(const char *text);

// As they read once escaped, which is the same before and after a report is stored.
bool escape_contains(const char *text, const char *part);

// The columns that the text takes on a terminal, once escaped.
size_t escape_width(const char *text);
