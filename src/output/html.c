#include "output/html.h"

#include <inttypes.h>

#include "output/text_groups.h"

// A file as a string. mk/output.mk names the same files.
#define EMBED(name, path) \
	extern const char name[]; \
	__asm__(".pushsection .rodata\n.global " #name "\n" #name ":\n.incbin \"" path "\"\n" \
		".byte 0\n.popsection")

EMBED(page_style, "src/output/page.css");
EMBED(page_script, "src/output/page.js");

static const char head[] =
	"<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
	"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	"img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
	"<link rel=\"icon\" href=\"data:,\">\n";

static const char legend[] =
	"<p class=\"legend\"><span class=\"alarm\">&gt;</span> the frame to blame &nbsp; "
	"<span class=\"caution\">?</span> a guessed frame</p>\n";

// Ends an element's opening markup, after which the pen is at the start of a line.
static void begin_text(struct pen *pen, const char *markup)
{
	fputs(markup, pen->stream);
	pen->column = 0;
}

static void write_element(FILE *stream, const char *class, const char *text)
{
	fprintf(stream, "<span class=\"%s\">", class);
	escape_write(stream, ESCAPE_MARKUP, text);
	fputs("</span>\n", stream);
}

static void write_summary(FILE *stream, const struct groups *groups, const struct group *group)
{
	const struct report *report = group->example;
	double share = (double)group->count / (double)groups->all.items[0]->count;

	fprintf(stream,
		"<summary>\n<span class=\"count\">%" PRIu64 "</span>\n"
		"<span class=\"bar\"><span style=\"width: %d%%\"></span></span>\n"
		"<span class=\"what\">\n",
		group->count, (int)(100 * share));
	if (groups->has_baseline)
		fputs(group->is_new ? "<span class=\"tag new\">new</span>\n"
				    : "<span class=\"tag\">known</span>\n",
		      stream);
	write_element(stream, "program", outline_program(report));
	write_element(stream, "title", outline_summary(report));
	if (report->crash.signature)
		write_element(stream, "signature", report->crash.signature);
	fputs("</span>\n</summary>\n", stream);
}

static void write_threads(struct pen *pen, const struct report *report)
{
	CLEANUP(thread_sets_deinit) struct thread_sets sets = fold_threads(report);

	vec_for_each(set, &sets.all) {
		const struct report_thread *thread = (*set)->threads.items[0];

		fprintf(pen->stream, "<details class=\"thread\"%s><summary>",
			outline_has_thread(report, thread) ? " open" : "");
		text_thread_title(pen, report, *set);
		begin_text(pen, "</summary><pre>");
		text_stack(pen, thread, false);
		fputs("</pre></details>\n", pen->stream);
	}
}

static void write_cores(struct pen *pen, const struct group *group)
{
	fputs("<details class=\"cores\"><summary>", pen->stream);
	pen_count(pen, STYLE_STRONG, group->cores.count, "core", "cores");
	begin_text(pen, "</summary><pre>");
	for (size_t i = 0; i < group->cores.count; i++) {
		pen_write(pen, STYLE_PLAIN, group->cores.items[i]);
		pen_newline(pen);
	}
	fputs("</pre></details>\n", pen->stream);
}

static void write_group(struct pen *pen, const struct groups *groups, const struct group *group)
{
	const struct report *report = group->example;

	fprintf(pen->stream, "<details class=\"group\"%s>\n",
		group == groups->all.items[0] ? " open" : "");
	write_summary(pen->stream, groups, group);
	begin_text(pen, "<div class=\"body\">\n<pre>");
	text_facts(pen, report);
	text_notes(pen, report);
	fputs("</pre>\n", pen->stream);
	write_threads(pen, report);
	if (report->crash.register_count) {
		begin_text(pen, "<details><summary><span class=\"strong\">At the fault</span>"
				"</summary><pre>");
		text_machine(pen, &report->crash);
		fputs("</pre></details>\n", pen->stream);
	}
	if (group->cores.count)
		write_cores(pen, group);
	fputs("</div>\n</details>\n", pen->stream);
}

void html_write_groups(const struct output *output, const struct groups *groups)
{
	FILE *stream = output->stream;
	struct pen pen = { stream, INK_HTML, 0 };

	fprintf(stream, "%s<title>", head);
	text_totals(&(struct pen){ stream, INK_XML, 0 }, groups);
	fprintf(stream, " - corewalk</title>\n<style>\n%s</style>\n</head>\n<body>\n<header>\n<h1>",
		page_style);
	text_totals(&pen, groups);
	fputs("</h1>\n<input id=\"filter\" type=\"search\" aria-label=\"Filter\" "
	      "placeholder=\"Filter by function, file, cause or core\" hidden>\n"
	      "</header>\n<main>\n<p id=\"matches\" role=\"status\"></p>\n",
	      stream);
	for (size_t i = 0; i < groups->all.count; i++)
		write_group(&pen, groups, groups->all.items[i]);
	if (groups->all.count)
		fputs(legend, stream);
	if (groups->failures.count) {
		begin_text(&pen, "<h2>Not analysed</h2>\n<pre class=\"failures\">");
		for (size_t i = 0; i < groups->failures.count; i++)
			text_failure(&pen, &groups->failures.items[i]);
		fputs("</pre>\n", stream);
	}
	fprintf(stream, "</main>\n<script>\n%s</script>\n</body>\n</html>\n", page_script);
}
