// The calls that DWARF describes in a function: DW_TAG_call_site, and GNU's form before DWARF 5.
#pragma once

#include <elfutils/libdw.h>

#include "base/vec.h"

struct call_site {
	Dwarf_Die die;
	uint64_t vaddr; // inside the instruction
	bool is_tail_call;
	bool names_callee; // so it is no call through a pointer
};

typedef VEC(struct call_site) call_site_list;

// Appends those of a subprogram and of what is inlined in it, sorted. False if some are unreadable.
bool call_sites_read(Dwarf_Die *function, call_site_list *sites);

// Whether a site lies in the `size` bytes from `vaddr`.
bool call_sites_hold(const call_site_list *sites, uint64_t vaddr, uint64_t size);

// Whether the compiler says that it has described every tail call of the function.
bool call_sites_cover_tail_calls(Dwarf_Die *function);
