#include "output/output.h"

#include <errno.h>
#include <string.h>

#include "output/escape.h"
#include "output/html.h"
#include "output/json.h"
#include "output/junit.h"
#include "output/markdown.h"
#include "output/sentry.h"
#include "output/text_groups.h"

static const struct {
	const char *name;
	void (*write_report)(const struct output *output, const struct report *report);
	void (*write_groups)(const struct output *output, const struct groups *groups);
} formats[] = {
	[FORMAT_TEXT] = { "text", text_write_report, text_write_groups },
	[FORMAT_JSON] = { "json", json_write_report, json_write_groups },
	[FORMAT_NDJSON] = { "ndjson", json_write_report, NULL },
	[FORMAT_SENTRY] = { "sentry", sentry_write_event, NULL },
	[FORMAT_SENTRY_ENVELOPE] = { "sentry-envelope", sentry_write_envelope, NULL },
	[FORMAT_JUNIT] = { "junit", NULL, junit_write_groups },
	[FORMAT_MARKDOWN] = { "markdown", NULL, markdown_write_groups },
	[FORMAT_HTML] = { "html", NULL, html_write_groups },
};

bool format_parse(const char *name, enum format *ret)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (strcmp(formats[i].name, name) == 0) {
			*ret = (enum format)i;
			return true;
		}
	}
	return false;
}

bool format_writes_report(enum format format)
{
	return formats[format].write_report;
}

bool format_writes_groups(enum format format)
{
	return formats[format].write_groups;
}

// A stream remembers that a write failed, so the writers need not check each one.
static bool flush(FILE *stream, struct error *error)
{
	if (fflush(stream) == 0 && !ferror(stream))
		return true;

	int cause = errno;

	error_set(error, "cannot write the report: %s", strerror(cause));
	errno = cause;
	return false;
}

bool output_report(const struct output *output, const struct report *report, struct error *error)
{
	formats[output->format].write_report(output, report);
	return flush(output->stream, error);
}

bool output_groups(const struct output *output, const struct groups *groups, struct error *error)
{
	formats[output->format].write_groups(output, groups);
	return flush(output->stream, error);
}

char *output_safe_text(const char *text)
{
	return escape_copy(text);
}
