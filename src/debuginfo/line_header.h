// The header of a line table, DWARF 2 to 5: how to run its program, and its files.
#pragma once

#include "debuginfo/private.h"

struct line_file {
	struct line_string {
		const char *text; // or NULL, if it is still to be fetched from a section
		struct sections *sections;
		enum section_id section;
		uint64_t offset;
	} name;
	uint64_t folder;
	const char *path; // once it has been asked for
};

typedef VEC(struct line_file) line_files;

struct line_header {
	struct cursor program;
	uint8_t instruction_size, opcode_base;
	struct line_step {
		uint16_t addr;
		uint32_t line;	     // wraps to go back
	} steps[UINT8_MAX + 1];	     // of the special opcodes
	struct bytes operand_counts; // of the standard opcodes, from 1
	line_files folders, files;
};

// False if the unit has no line table, or a damaged one. Deinit it even then.
bool line_header_init(struct line_header *header, struct debuginfo *info, struct unit *unit);
void line_header_deinit(struct line_header *header);

// As full a path as the compiler recorded, or NULL.
const char *line_header_path(struct line_header *header, struct debuginfo *info, uint64_t file);
