// Finds the entry (FDE) of .eh_frame or .debug_frame that covers an address, by bisection. libdw
// parses the entries in turn where .eh_frame_hdr is absent, or follows .eh_frame as with gold.
#pragma once

#include "base/cursor.h"
#include "base/range.h"
#include "base/vec.h"

// The caller sets the first group of fields and zeroes the rest.
struct fde_table {
	struct bytes section;
	uint64_t vaddr; // of the section
	struct byte_format format;
	bool is_eh_frame;
	struct bytes header; // .eh_frame_hdr, if there is one
	uint64_t header_vaddr;

	// Made only where the header is absent or proves wrong.
	bool is_indexed;
	VEC(struct fde_index_entry) index;
};

void fde_table_deinit(struct fde_table *table);

// The entries are given without their length and id, which the two sections write differently.
struct fde {
	struct range range;
	struct bytes body;
	uint64_t body_vaddr;
	struct bytes instructions; // the end of the body
	size_t address_size;
	struct bytes cie_preamble, cie_instructions;
	uint64_t return_column;
};

bool fde_find(struct fde_table *table, uint64_t vaddr, struct fde *ret);

// Where the table's header says that .eh_frame is.
bool fde_section_vaddr(const struct fde_table *table, uint64_t *ret);

// For entries that lie in no known table. Each cursor is just after the entry's id, and the
// second's bytes start at `vaddr`.
bool fde_cie_encoding(struct cursor *in, uint8_t *ret);
bool fde_read_range(struct cursor *in, uint8_t encoding, uint64_t vaddr, struct range *ret);
