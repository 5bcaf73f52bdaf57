#include "report/variables/scalar.h"

#include <dwarf.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "base/limits.h"
#include "report/variables/type.h"

#define X87_DIGITS 64
#define QUAD_DIGITS 113

// The `size` bytes that start `offset` bytes above the least significant one.
static uint64_t number_at(const struct scalar *scalar, uint64_t offset, uint64_t size)
{
	struct cursor in = cursor_over((struct bytes){ scalar->raw, scalar->size }, scalar->format);

	cursor_seek(&in, scalar->format.big_endian ? scalar->size - offset - size : offset);
	return cursor_uint(&in, size);
}

uint64_t scalar_number(const struct scalar *scalar)
{
	return number_at(scalar, 0, scalar->size);
}

// An enumeration has that of the type beneath it.
static uint64_t encoding_of(Dwarf_Die *type)
{
	uint64_t encoding = DW_ATE_signed;
	Dwarf_Die beneath;

	if (!die_number(type, DW_AT_encoding, &encoding) && type_beneath(type, &beneath))
		die_number(&beneath, DW_AT_encoding, &encoding);
	return encoding;
}

bool scalar_is_character(Dwarf_Die *type)
{
	if (dwarf_tag(type) != DW_TAG_base_type || dwarf_bytesize(type) != 1)
		return false;

	uint64_t encoding = encoding_of(type);

	return encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char ||
	       encoding == DW_ATE_UTF;
}

void scalar_print_quoted(FILE *out, const char *text, size_t length, char quote)
{
	static const char special[] = "\a\b\t\n\v\f\r";

	fputc(quote, out);
	for (size_t i = 0; i < length; i++) {
		unsigned char byte = (unsigned char)text[i];
		const char *named = byte ? strchr(special, byte) : NULL;

		if (named)
			fprintf(out, "\\%c", "abtnvfr"[named - special]);
		else if (text[i] == quote || byte == '\\')
			fprintf(out, "\\%c", byte);
		else if (byte < ' ' || byte == 0x7f || (byte > 0x7f && quote == '\''))
			fprintf(out, "\\%03o", byte);
		else
			fputc(byte, out);
	}
	fputc(quote, out);
}

static const char *enumerator_name(Dwarf_Die *type, uint64_t value)
{
	int size = dwarf_bytesize(type);
	// The form of a constant does not say whether it is signed, so only the type's bits count.
	uint64_t mask = size > 0 && size < 8 ? BIT(8 * size) - 1 : UINT64_MAX;
	Dwarf_Die child;
	uint64_t constant;

	for (int status = dwarf_child(type, &child); status == 0;
	     status = dwarf_siblingof(&child, &child)) {
		if (die_number(&child, DW_AT_const_value, &constant) &&
		    ((constant ^ value) & mask) == 0)
			return dwarf_diename(&child);
	}
	return NULL;
}

void scalar_print_integer(FILE *out, Dwarf_Die *type, uint64_t value, unsigned bits)
{
	uint64_t encoding = encoding_of(type);
	bool is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;

	if (is_signed)
		value = (uint64_t)sign_extend(value, bits);

	const char *name =
		dwarf_tag(type) == DW_TAG_enumeration_type ? enumerator_name(type, value) : NULL;
	char character = (char)value;

	if (name)
		fprintf(out, "%.*s", LIMIT_NAME_LENGTH, name);
	else if (encoding == DW_ATE_boolean && value <= 1)
		fputs(value ? "true" : "false", out);
	else if (is_signed)
		fprintf(out, "%" PRId64, (int64_t)value);
	else
		fprintf(out, "%" PRIu64, value);
	if (scalar_is_character(type)) {
		fputc(' ', out);
		scalar_print_quoted(out, &character, 1, '\'');
	}
}

// The fewest digits that read back as the same number, in a type of that size.
static void print_real(FILE *out, long double value, uint64_t size)
{
	char text[64];

	for (int digits = FLT_DIG; digits <= DECIMAL_DIG; digits++) {
		snprintf(text, sizeof(text), "%.*Lg", digits, value);
		if (value == (size == sizeof(float)    ? strtof(text, NULL)
			      : size == sizeof(double) ? strtod(text, NULL)
						       : strtold(text, NULL)))
			break;
	}
	fputs(text, out);
}

// x87's format and IEEE's quadruple share a sign and a 15-bit exponent. `mantissa` is the top 64
// bits, with the integer bit.
static long double extended_real(uint64_t sign_and_exponent, uint64_t mantissa)
{
	int exponent = sign_and_exponent & 0x7fff;
	long double magnitude = exponent != 0x7fff ? ldexpl(mantissa, MAX(exponent, 1) - 16383 - 63)
				: mantissa << 1	   ? NAN
						   : INFINITY;

	return sign_and_exponent & 0x8000 ? -magnitude : magnitude;
}

static bool print_float(FILE *out, const struct arch *arch, Dwarf_Die *type,
			const struct scalar *scalar)
{
	const char *name = dwarf_diename(type);
	bool is_quad_by_name = name && strstr(name, "128") && !strstr(name, "ibm");
	unsigned digits = is_quad_by_name ? QUAD_DIGITS : arch->long_double_digits;
	union {
		uint32_t bits;
		float value;
	} single = { (uint32_t)number_at(scalar, 0, 4) };
	union {
		uint64_t bits;
		double value;
	} twice = { number_at(scalar, 0, 8) };

	if (scalar->size == sizeof(single)) {
		print_real(out, single.value, scalar->size);
	} else if (scalar->size == sizeof(twice)) {
		print_real(out, twice.value, scalar->size);
	} else if (scalar->size >= 10 && digits == X87_DIGITS) {
		print_real(out, extended_real(number_at(scalar, 8, 2), twice.bits), scalar->size);
	} else if (scalar->size == 16 && digits == QUAD_DIGITS) {
		uint64_t top = number_at(scalar, 14, 2);
		uint64_t integer_bit = top & 0x7fff ? BIT(63) : 0;

		fprintf(out, "%.18Lg",
			extended_real(top, integer_bit | number_at(scalar, 6, 8) >> 1));
	} else {
		return false;
	}
	return true;
}

bool scalar_print(FILE *out, const struct arch *arch, Dwarf_Die *type, const struct scalar *scalar)
{
	switch (encoding_of(type)) {
	case DW_ATE_float:
		return print_float(out, arch, type, scalar);
	case DW_ATE_boolean:
	case DW_ATE_signed:
	case DW_ATE_signed_char:
	case DW_ATE_unsigned:
	case DW_ATE_unsigned_char:
	case DW_ATE_UTF:
		break;
	default:
		return false;
	}
	if (scalar->size == 0)
		return false;
	if (scalar->size <= 8)
		scalar_print_integer(out, type, scalar_number(scalar), 8 * (unsigned)scalar->size);
	else if (scalar->size == 16)
		fprintf(out, "0x%016" PRIx64 "%016" PRIx64, number_at(scalar, 8, 8),
			number_at(scalar, 0, 8));
	return scalar->size <= 8 || scalar->size == 16;
}
