// Writes lines for people to read, on a terminal or inside another format. All that it prints is
// escaped, so no caller can forget to.
#pragma once

#include "output/escape.h"

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_ALARM,   // the crash itself
	STYLE_CAUTION, // what is guessed or missing
	STYLE_PLACE,   // a file and line
};

enum ink {
	INK_PLAIN,
	INK_TERMINAL, // with colour
	INK_XML,
	INK_HTML, // with a span for each style
};

struct pen {
	FILE *stream;
	enum ink ink;
	size_t column;
};

void pen_write(struct pen *pen, enum style style, const char *text);
PRINTF_LIKE(3, 4) void pen_printf(struct pen *pen, enum style style, const char *format, ...);

// As in "1 core" and "2 cores".
void pen_count(struct pen *pen, enum style style, uint64_t count, const char *one,
	       const char *many);

// Text that may have several lines, each starting at the current column.
void pen_paragraph(struct pen *pen, enum style style, const char *text);

// Pads to a column, or with two spaces if the line has reached it.
void pen_tab(struct pen *pen, size_t column);
void pen_newline(struct pen *pen);
