#include "unwind/tail_exits.h"

#include "debuginfo/call_sites.h"
#include "debuginfo/debuginfo.h"
#include "unwind/analysis/code.h"

// A compiler splits a function into two or three parts, and BOLT into a few more.
#define MAX_FUNCTION_PARTS 64

void tail_exits_deinit(struct tail_exits *exits)
{
	vec_deinit(&exits->ranges);
	vec_deinit(&exits->jumps);
}

bool tail_exits_hold(const struct tail_exits *exits, uint64_t addr)
{
	for (size_t i = 0; i < exits->ranges.count; i++) {
		if (range_holds(exits->ranges.items[i], addr))
			return true;
	}
	return false;
}

uint64_t tail_exits_destination(struct process *process, uint64_t target)
{
	uint64_t next = code_stub_target(process, target);
	struct symbol symbol;

	// With -fno-plt a function may be no more than a PLT entry is.
	if (!next || (process_symbol_at(process, target, &symbol) && !strstr(symbol.name, "@plt")))
		return target;
	return next;
}

static bool read_ranges(Dwarf_Die *function, uint64_t bias, struct tail_exits *exits)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	while ((next = dwarf_ranges(function, next, &base, &start, &end)) > 0 &&
	       exits->ranges.count < MAX_FUNCTION_PARTS)
		vec_push(&exits->ranges, (struct range){ start + bias, end + bias });
	return next == 0;
}

// Keeps only the tail calls. False if one goes through a pointer, and so may lead anywhere.
static bool read_tail_sites(Dwarf_Die *function, call_site_list *sites)
{
	size_t kept = 0;

	if (!call_sites_cover_tail_calls(function) || !call_sites_read(function, sites))
		return false;
	vec_for_each(site, sites) {
		if (site->is_tail_call && !site->names_callee)
			return false;
		if (site->is_tail_call)
			sites->items[kept++] = *site;
	}
	sites->count = kept;
	return true;
}

// The length of a jump as its site has it, or 0 if it has none. Where it can, the linker turns a
// jump through the GOT into a direct one and a one-byte nop.
static unsigned described_length(struct process *process, const call_site_list *sites,
				 uint64_t addr, uint64_t bias, const struct insn *jump)
{
	uint64_t end = addr + jump->length;
	struct insn next;

	if (call_sites_hold(sites, addr - bias, jump->length))
		return jump->length;
	if (call_sites_hold(sites, end - bias, 1) && code_decode(process, end, &next) &&
	    next.is_padding)
		return jump->length + 1U;
	return 0;
}

// The compiler's word is not enough: clang leaves out the calls that it makes up, as to memcpy.
static bool add_jumps(struct process *process, struct range code, uint8_t mode,
		      const call_site_list *sites, uint64_t bias, struct tail_exits *exits)
{
	struct insn insn;

	for (uint64_t addr = code.start; addr < code.end; addr += insn.length) {
		if (!code_decode(process, addr | mode, &insn))
			return false;
		if (insn.flow != FLOW_JUMP && insn.flow != FLOW_BRANCH)
			continue;

		unsigned length = described_length(process, sites, addr, bias, &insn);

		if (length) {
			uint64_t target = insn.is_indirect
						  ? code_stub_target(process, addr | mode)
						  : tail_exits_destination(process, insn.target);

			vec_push(&exits->jumps, (struct tail_exit){ addr + length, target });
		} else if (!insn.is_indirect && !tail_exits_hold(exits, insn.target) &&
			   insn.target !=
				   (code.end | mode)) { // where clang sends what is unreachable
			return false;
		}
	}
	return true;
}

void tail_exits_read(struct process *process, uint64_t addr, uint64_t *budget,
		     struct tail_exits *ret)
{
	CLEANUP(vec_cleanup) call_site_list sites = { 0 };
	struct placement placement;
	struct debuginfo *info;

	*ret = (struct tail_exits){ 0 };
	if (!process_module_at(process, addr) || !process_place(process, addr, &placement) ||
	    !(info = image_debuginfo_enter(placement.image)))
		return;

	uint64_t bias = placement.bias;
	struct scope_chain scopes = debuginfo_scopes(info, addr - bias);
	bool is_complete = scopes.count && read_ranges(scopes.dies, bias, ret) &&
			   read_tail_sites(scopes.dies, &sites);

	image_debuginfo_leave(placement.image);
	vec_for_each(range, &ret->ranges) {
		if (!is_complete || range_size(*range) > *budget)
			return;
		*budget -= range_size(*range);
		is_complete = add_jumps(process, *range, (uint8_t)addr & process->arch->mode_bit,
					&sites, bias, ret);
	}
	ret->is_complete = is_complete && ret->jumps.count == sites.count;
}
