#include "debuginfo/call_sites.h"

#include <dwarf.h>

#include "base/range.h"

// Blocks and inlined calls within each other. Optimised C++ reaches about a hundred.
#define MAX_CALL_SITE_DEPTH 512

static bool has_flag(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	bool flag;

	return dwarf_formflag(dwarf_attr(die, name, &attribute), &flag) == 0 && flag;
}

static bool read_address(Dwarf_Die *die, unsigned name, Dwarf_Addr *ret)
{
	Dwarf_Attribute attribute;

	return dwarf_formaddr(dwarf_attr(die, name, &attribute), ret) == 0;
}

// clang gives the address of a tail call's jump; gcc that of the next instruction.
static bool add_site(Dwarf_Die *die, call_site_list *sites)
{
	struct call_site site = {
		.die = *die,
		.is_tail_call =
			has_flag(die, DW_AT_call_tail_call) || has_flag(die, DW_AT_GNU_tail_call),
		.names_callee = dwarf_hasattr(die, DW_AT_call_origin) ||
				dwarf_hasattr(die, DW_AT_abstract_origin),
	};
	Dwarf_Addr addr;

	if (read_address(die, DW_AT_call_return_pc, &addr) ||
	    read_address(die, DW_AT_low_pc, &addr))
		site.vaddr = addr - 1;
	else if (read_address(die, DW_AT_call_pc, &addr))
		site.vaddr = addr;
	else
		return !site.is_tail_call;
	vec_push(sites, site);
	return true;
}

static bool add_sites_below(Dwarf_Die *scope, unsigned depth, call_site_list *sites)
{
	Dwarf_Die child;
	int status;

	if (depth > MAX_CALL_SITE_DEPTH)
		return false;
	for (status = dwarf_child(scope, &child); status == 0;
	     status = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);

		if ((tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site) &&
		    !add_site(&child, sites))
			return false;
		if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
		    !add_sites_below(&child, depth + 1, sites))
			return false;
	}
	return status > 0;
}

static int compare_sites(const void *a, const void *b)
{
	return COMPARE(((const struct call_site *)a)->vaddr, ((const struct call_site *)b)->vaddr);
}

bool call_sites_read(Dwarf_Die *function, call_site_list *sites)
{
	bool is_whole = add_sites_below(function, 0, sites);

	if (sites->count)
		qsort(sites->items, sites->count, sizeof(*sites->items), compare_sites);
	return is_whole;
}

static int compare_with_range(const void *range, const void *site)
{
	uint64_t vaddr = ((const struct call_site *)site)->vaddr;

	return range_holds(*(const struct range *)range, vaddr)
		       ? 0
		       : COMPARE(((const struct range *)range)->start, vaddr);
}

bool call_sites_hold(const call_site_list *sites, uint64_t vaddr, uint64_t size)
{
	struct range range = { vaddr, vaddr + size };

	return sites->count && bsearch(&range, sites->items, sites->count, sizeof(*sites->items),
				       compare_with_range);
}

bool call_sites_cover_tail_calls(Dwarf_Die *function)
{
	return has_flag(function, DW_AT_call_all_calls) ||
	       has_flag(function, DW_AT_call_all_tail_calls) ||
	       has_flag(function, DW_AT_GNU_all_call_sites) ||
	       has_flag(function, DW_AT_GNU_all_tail_call_sites);
}
