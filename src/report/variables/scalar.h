// Numbers, characters and enumerators as text. Types are without typedefs and qualifiers.
#pragma once

#include <elfutils/libdw.h>
#include <stdio.h>

#include "arch/arch.h"

// As the crashed machine stored it.
struct scalar {
	uint8_t raw[32];
	uint64_t size;
	struct byte_format format;
};

// Of one of up to 8 bytes.
uint64_t scalar_number(const struct scalar *scalar);

// Whether an array of this type, or a pointer to it, is taken for a string.
bool scalar_is_character(Dwarf_Die *type);

// False, with nothing written, if the type's encoding or size is not known.
bool scalar_print(FILE *out, const struct arch *arch, Dwarf_Die *type, const struct scalar *scalar);

// An integer, character, boolean or enumerator of 1 to 64 bits.
void scalar_print_integer(FILE *out, Dwarf_Die *type, uint64_t value, unsigned bits);

// With C's escapes. Bytes above ASCII stay as they are in a string, which may be UTF-8.
void scalar_print_quoted(FILE *out, const char *text, size_t length, char quote);
