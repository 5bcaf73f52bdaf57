#include "output/escape.h"

#include <string.h>
#include <utf8proc.h>

#include "output/buffer.h"

#define ZERO_WIDTH_NON_JOINER 0x200c
#define ZERO_WIDTH_JOINER 0x200d

// The first character of some text.
struct character {
	size_t size;
	int32_t code;	   // negative for a byte that is not UTF-8
	char spelling[16]; // empty if it may stand as it is
};

static bool is_printable_ascii(char c)
{
	return c >= ' ' && c <= '~';
}

static bool is_harmless(int32_t code)
{
	switch (utf8proc_category(code)) {
	case UTF8PROC_CATEGORY_CC:
	case UTF8PROC_CATEGORY_ZL:
	case UTF8PROC_CATEGORY_ZP:
		return false;
	case UTF8PROC_CATEGORY_CF: // bidi controls are here, but some scripts need the joiners
		return code == ZERO_WIDTH_NON_JOINER || code == ZERO_WIDTH_JOINER;
	default:
		return code != 0xfffe && code != 0xffff; // XML forbids these two
	}
}

static void spell(struct character *c, enum escape escape, uint8_t first_byte)
{
	unsigned code = (unsigned)c->code;
	size_t size = sizeof(c->spelling);

	if (c->code < 0)
		snprintf(c->spelling, size, escape == ESCAPE_JSON ? "\\\\x%02x" : "\\x%02x",
			 first_byte);
	else if (code > 0xffff) // as a surrogate pair, which is how JSON writes it
		snprintf(c->spelling, size, "\\u%04x\\u%04x", (uint16_t)(0xd7c0 + (code >> 10)),
			 0xdc00 + (code & 0x3ff));
	else if (code >= 0x80 || escape == ESCAPE_JSON)
		snprintf(c->spelling, size, "\\u%04x", code);
	else if (code == '\n' || code == '\t')
		snprintf(c->spelling, size, "\\%c", code == '\n' ? 'n' : 't');
	else
		snprintf(c->spelling, size, "\\x%02x", code);
}

static struct character first_character(const char *text, enum escape escape)
{
	struct character c = { 0 };
	utf8proc_ssize_t size =
		utf8proc_iterate((const uint8_t *)text, (ssize_t)strnlen(text, 4), &c.code);

	c.size = size > 0 ? (size_t)size : 1;
	if (c.code < 0 || !is_harmless(c.code))
		spell(&c, escape, (uint8_t)*text);
	return c;
}

static bool is_markup(char c)
{
	return c == '<' || c == '>' || c == '&' || c == '"';
}

static const char *entity(char c)
{
	if (c == '<' || c == '>')
		return c == '<' ? "&lt;" : "&gt;";
	return c == '&' ? "&amp;" : "&quot;";
}

void escape_write(FILE *stream, enum escape escape, const char *text)
{
	for (;;) {
		const char *start = text;

		while (is_printable_ascii(*text) && !(escape == ESCAPE_MARKUP && is_markup(*text)))
			text++;
		fwrite_unlocked(start, 1, (size_t)(text - start), stream);
		if (!*text)
			return;
		if (is_markup(*text)) {
			fputs_unlocked(entity(*text++), stream);
			continue;
		}

		struct character c = first_character(text, escape);

		if (c.spelling[0])
			fputs_unlocked(c.spelling, stream);
		else
			fwrite_unlocked(text, 1, c.size, stream);
		text += c.size;
	}
}

char *escape_copy(const char *text)
{
	struct buffer buffer;

	escape_write(buffer_open(&buffer), ESCAPE_PLAIN, text);
	return buffer_close(&buffer);
}

bool escape_contains(const char *text, const char *part)
{
	AUTO_FREE char *whole = escape_copy(text);
	AUTO_FREE char *sought = escape_copy(part);

	return strstr(whole, sought);
}

size_t escape_width(const char *text)
{
	size_t width = 0;

	while (*text) {
		if (is_printable_ascii(*text)) {
			width++;
			text++;
			continue;
		}

		struct character c = first_character(text, ESCAPE_PLAIN);

		width += c.spelling[0] ? strlen(c.spelling) : (size_t)utf8proc_charwidth(c.code);
		text += c.size;
	}
	return width;
}
