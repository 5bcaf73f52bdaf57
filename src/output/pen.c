#include "output/pen.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

static const struct {
	const char *terminal, *html;
} styles[] = {
	[STYLE_STRONG] = { "\x1b[1m", "<span class=\"strong\">" },
	[STYLE_FAINT] = { "\x1b[2m", "<span class=\"faint\">" },
	[STYLE_ALARM] = { "\x1b[1;31m", "<span class=\"alarm\">" },
	[STYLE_CAUTION] = { "\x1b[33m", "<span class=\"caution\">" },
	[STYLE_PLACE] = { "\x1b[36m", "<span class=\"place\">" },
};

void pen_write(struct pen *pen, enum style style, const char *text)
{
	bool is_markup = pen->ink == INK_XML || pen->ink == INK_HTML;
	bool is_styled = style != STYLE_PLAIN && (pen->ink == INK_TERMINAL || pen->ink == INK_HTML);

	if (is_styled)
		fputs(is_markup ? styles[style].html : styles[style].terminal, pen->stream);
	escape_write(pen->stream, is_markup ? ESCAPE_MARKUP : ESCAPE_PLAIN, text);
	if (is_styled)
		fputs(is_markup ? "</span>" : "\x1b[0m", pen->stream);
	pen->column += escape_width(text);
}

void pen_printf(struct pen *pen, enum style style, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = must_vformat(format, arguments);
	va_end(arguments);
	pen_write(pen, style, text);
}

void pen_count(struct pen *pen, enum style style, uint64_t count, const char *one, const char *many)
{
	pen_printf(pen, style, "%" PRIu64 " %s", count, count == 1 ? one : many);
}

void pen_paragraph(struct pen *pen, enum style style, const char *text)
{
	size_t indent = pen->column;

	for (;;) {
		size_t length = strcspn(text, "\n");

		pen_printf(pen, style, "%.*s", (int)length, text);
		text += length + strspn(text + length, "\n");
		if (!*text)
			return;
		pen_newline(pen);
		pen_tab(pen, indent);
	}
}

void pen_tab(struct pen *pen, size_t column)
{
	size_t target = pen->column < column ? column : pen->column + 2;

	for (; pen->column < target; pen->column++)
		putc_unlocked(' ', pen->stream);
}

void pen_newline(struct pen *pen)
{
	putc_unlocked('\n', pen->stream);
	pen->column = 0;
}
