// Reports and groups, written in each format. Nothing here reads a file, the clock or the
// environment, so the same input always gives the same bytes.
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "report/groups.h"

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_NDJSON, // a report as one line, with its newline
	FORMAT_SENTRY,
	FORMAT_SENTRY_ENVELOPE,
	FORMAT_JUNIT,
	FORMAT_MARKDOWN,
	FORMAT_HTML,
};

// From the name that --format takes.
bool format_parse(const char *name, enum format *ret);

// Text, JSON, NDJSON and the Sentry formats.
bool format_writes_report(enum format format);
// Text, JSON, JUnit, Markdown and HTML.
bool format_writes_groups(enum format format);

struct output {
	FILE *stream;
	enum format format;
	bool colour; // for text
};

// Both flush the stream. If a write failed they return false, with the cause in `error` and in
// errno. The format must be one that writes that kind of input, and groups must be finished.
bool output_report(const struct output *output, const struct report *report, struct error *error);
bool output_groups(const struct output *output, const struct groups *groups, struct error *error);

// A copy of `text` that is one line of valid UTF-8 and cannot steer a terminal: controls and
// stray bytes are spelled out, as in "\x1b". The caller frees it.
char *output_safe_text(const char *text);
