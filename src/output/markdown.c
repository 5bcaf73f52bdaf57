// Text from a core stands only in code spans and blocks. Backslashes would keep it from being
// markup, but not from becoming a link, an emoji or a mention of someone.
#include "output/markdown.h"

#include <inttypes.h>
#include <string.h>

#include "base/limits.h"
#include "output/buffer.h"
#include "output/text_groups.h"

static size_t longest_backticks(const char *text)
{
	size_t longest = 0;

	for (size_t run = 0; *text; text++) {
		run = *text == '`' ? run + 1 : 0;
		longest = MAX(longest, run);
	}
	return longest;
}

static void write_backticks(FILE *stream, size_t count)
{
	while (count-- > 0)
		fputc('`', stream);
}

// A bar ends a table's cell even inside a span, and parsers differ on a backslash before one.
static void write_span(FILE *stream, const char *raw, bool in_table)
{
	AUTO_FREE char *text = escape_copy(raw);
	size_t fence = longest_backticks(text) + 1;
	const char *padding = fence > 1 || !*text ? " " : "";

	write_backticks(stream, fence);
	fputs(padding, stream);
	for (const char *c = text; *c; c++) {
		if (in_table && c[0] == '|')
			fputs("\\|", stream);
		else if (in_table && c[0] == '\\' && c[1] == '|')
			fputs("\\x5c", stream);
		else
			fputc(*c, stream);
	}
	fputs(padding, stream);
	write_backticks(stream, fence);
}

// Closes a buffer of lines that a pen wrote.
static void write_block(FILE *stream, struct buffer *lines)
{
	AUTO_FREE char *text = buffer_close(lines);
	size_t fence = MAX(longest_backticks(text) + 1, 3);

	write_backticks(stream, fence);
	fprintf(stream, "text\n%s", text);
	write_backticks(stream, fence);
	fputc('\n', stream);
}

static void write_row(FILE *stream, const struct groups *groups, size_t rank)
{
	const struct group *group = groups->all.items[rank];

	fprintf(stream, "| %zu | %" PRIu64 " | ", rank + 1, group->count);
	if (groups->has_baseline)
		fputs(group->is_new ? "**new** | " : "known | ", stream);
	write_span(stream, outline_program(group->example), true);
	fputs(" | ", stream);
	write_span(stream, outline_summary(group->example), true);
	fputs(" |\n", stream);
}

static void write_section(FILE *stream, const struct groups *groups, size_t rank)
{
	const struct group *group = groups->all.items[rank];
	struct buffer lines;
	struct pen pen = { buffer_open(&lines), INK_PLAIN, 0 };

	fprintf(stream, "\n### %zu. ", rank + 1);
	write_span(stream, outline_program(group->example), false);
	fputs(": ", stream);
	text_count(&(struct pen){ stream, INK_PLAIN, 0 }, groups, group);
	fputs("\n\n", stream);
	text_title(&pen, group->example);
	text_group(&pen, group);
	write_block(stream, &lines);
}

// Adds a group's row and section, if both fit in what is left.
static bool add_group(const struct groups *groups, size_t rank, FILE *table, FILE *sections,
		      size_t *left)
{
	struct buffer row, section;

	write_row(buffer_open(&row), groups, rank);
	write_section(buffer_open(&section), groups, rank);

	AUTO_FREE char *row_text = buffer_close(&row);
	AUTO_FREE char *section_text = buffer_close(&section);

	if (row.size + section.size > *left)
		return false;
	*left -= row.size + section.size;
	fputs(row_text, table);
	fputs(section_text, sections);
	return true;
}

// New groups come first, so that they are the last to be left out.
static void write_groups(FILE *stream, const struct groups *groups)
{
	size_t left = LIMIT_MARKDOWN_GROUPS_SIZE, shown = 0;
	struct buffer sections;

	fprintf(stream, "\n| # | Crashes |%s Program | What happened |\n|--:|--:|%s---|---|\n",
		groups->has_baseline ? " Status |" : "", groups->has_baseline ? "---|" : "");
	buffer_open(&sections);
	for (int is_new = 1; is_new >= 0; is_new--)
		for (size_t i = 0; i < groups->all.count; i++)
			if (groups->all.items[i]->is_new == is_new)
				shown += add_group(groups, i, stream, sections.stream, &left);
	if (shown < groups->all.count)
		fprintf(stream, "\n%zu more did not fit. The other formats list them all.\n",
			groups->all.count - shown);

	AUTO_FREE char *text = buffer_close(&sections);

	fputs(text, stream);
}

static void write_failures(FILE *stream, const struct groups *groups)
{
	struct buffer lines;
	struct pen pen = { buffer_open(&lines), INK_PLAIN, 0 };
	size_t shown = 0;

	while (shown < groups->failures.count &&
	       (uint64_t)ftell(pen.stream) < LIMIT_MARKDOWN_FAILURES_SIZE)
		text_failure(&pen, &groups->failures.items[shown++]);
	fputs("\n### Not analysed\n\n", stream);
	write_block(stream, &lines);
	if (shown < groups->failures.count)
		fprintf(stream, "\n%zu more did not fit.\n", groups->failures.count - shown);
}

void markdown_write_groups(const struct output *output, const struct groups *groups)
{
	FILE *stream = output->stream;

	fputs("## ", stream);
	text_totals(&(struct pen){ stream, INK_PLAIN, 0 }, groups);
	fputc('\n', stream);
	if (groups->all.count)
		write_groups(stream, groups);
	if (groups->failures.count)
		write_failures(stream, groups);
}
