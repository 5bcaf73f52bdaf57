#include "output/junit.h"

#include "base/limits.h"
#include "output/text_groups.h"

static void write_attribute(FILE *stream, const char *name, const char *value)
{
	fprintf(stream, " %s=\"", name);
	escape_write(stream, ESCAPE_MARKUP, value);
	fputc('"', stream);
}

// GitLab keeps only one of two cases with the same name, and Jenkins follows a case by its name
// from run to run. So the name has the fingerprint, and nothing that a rebuild would change.
static void begin_case(struct pen *pen, const struct group *group)
{
	const struct report *report = group->example;
	const struct report_frame *blamed = report_blamed_frame(report);
	const char *signature = report->crash.signature;

	fputs("    <testcase", pen->stream);
	write_attribute(pen->stream, "classname", outline_program(report));
	fputs(" name=\"", pen->stream);
	pen_write(pen, STYLE_PLAIN, signature ? signature : "no signature");
	if (group->fingerprint)
		pen_printf(pen, STYLE_PLAIN, " [%s]", group->fingerprint);
	fputc('"', pen->stream);
	if (blamed && blamed->site->file && blamed->site->line) {
		write_attribute(pen->stream, "file", blamed->site->file);
		fprintf(pen->stream, " line=\"%u\"", blamed->site->line);
	}
	fputs(" time=\"0\">\n", pen->stream);
}

// GitLab shows the body and not the message, so the body says everything.
static void write_group(FILE *stream, const struct groups *groups, size_t rank)
{
	const struct group *group = groups->all.items[rank];
	const char *cause = group->example->crash.cause;
	struct pen pen = { stream, INK_XML, 0 };

	begin_case(&pen, group);
	fputs("      <failure", stream);
	write_attribute(stream, "message", outline_summary(group->example));
	write_attribute(stream, "type", cause ? cause : "unknown");
	fputc('>', stream);
	text_title(&pen, group->example);
	text_label(&pen, "Seen");
	text_count(&pen, groups, group);
	pen_newline(&pen);
	if (rank < LIMIT_JUNIT_STACKS)
		text_group(&pen, group);
	fputs("</failure>\n    </testcase>\n", stream);
}

static void write_failure(FILE *stream, const struct failure *failure)
{
	fputs("    <testcase classname=\"corewalk\"", stream);
	write_attribute(stream, "name", failure->path ? failure->path : "unknown input");
	fputs(" time=\"0\">\n      <error type=\"not-analysed\"", stream);
	write_attribute(stream, "message", failure->message);
	fputc('>', stream);
	escape_write(stream, ESCAPE_MARKUP, failure->message);
	fputs("</error>\n    </testcase>\n", stream);
}

static void begin_suite(FILE *stream, const char *tag, const struct groups *groups)
{
	fprintf(stream,
		"%s name=\"corewalk\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" time=\"0\">\n",
		tag, MAX(groups->all.count + groups->failures.count, 1), groups->all.count,
		groups->failures.count);
}

void junit_write_groups(const struct output *output, const struct groups *groups)
{
	FILE *stream = output->stream;

	fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", stream);
	begin_suite(stream, "<testsuites", groups);
	begin_suite(stream, "  <testsuite", groups);
	for (size_t i = 0; i < groups->all.count; i++)
		write_group(stream, groups, i);
	for (size_t i = 0; i < groups->failures.count; i++)
		write_failure(stream, &groups->failures.items[i]);
	// Jenkins fails a job whose reports hold no case.
	if (!groups->all.count && !groups->failures.count)
		fputs("    <testcase classname=\"corewalk\" name=\"no crashes\" time=\"0\"/>\n",
		      stream);
	fputs("  </testsuite>\n</testsuites>\n", stream);
}
