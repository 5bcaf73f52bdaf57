#include "unwind/analysis/code.h"

#include "unwind/analysis/machine.h"

// Longer calls only have prefixes in front, which do not change where they end.
#define LONGEST_CALL 8
#define LONGEST_STUB 6 // instructions
#define MOST_STUBS 3
#define LOOKAHEAD 32 // an instruction, and those that depend on its condition

bool code_decode(struct process *process, uint64_t addr, struct insn *ret)
{
	const struct arch *arch = process->arch;
	uint64_t start = arch_plain(arch, addr);
	struct bytes code = process_view(process, start);
	uint8_t joined[LOOKAHEAD];

	if (code.size && code.size < sizeof(joined))
		code = (struct bytes){ joined,
				       process_read(process, start, joined, sizeof(joined)) };
	return code.size && arch->decode(code, addr, ret);
}

// Runs straight code from `addr` to its first transfer, and gives that one's target, or 0.
static uint64_t run_to_transfer(struct process *process, uint64_t addr, size_t most,
				struct insn *ret_last)
{
	struct terms terms = { .process = process };
	struct machine machine;
	uint64_t target = 0;

	machine_init(&machine);
	machine_enter_module(process, &machine, addr);
	for (size_t i = 0; i < most && code_decode(process, addr, ret_last); i++) {
		machine_execute(&terms, &machine, ret_last);
		// A veneer may first change to the other instruction set.
		if (ret_last->flow == FLOW_JUMP && !ret_last->is_indirect &&
		    (ret_last->target ^ addr) & process->arch->mode_bit) {
			addr = ret_last->target;
			continue;
		}
		if (ret_last->flow != FLOW_NEXT) {
			target = machine_target(&terms, &machine, ret_last);
			break;
		}
		addr += ret_last->length;
	}
	vec_deinit(&terms.made);
	return target;
}

bool code_call_before(struct process *process, uint64_t return_address, struct call *ret)
{
	const struct arch *arch = process->arch;
	bool found = false;

	for (unsigned length = arch->insn_alignment;
	     length <= MIN(arch->insn_max_length, LONGEST_CALL); length += arch->insn_alignment) {
		uint64_t addr = return_address - length;
		struct insn insn;

		if (!code_decode(process, addr, &insn) || insn.flow != FLOW_CALL ||
		    insn.length != length)
			continue;
		// The last bytes of a direct call can read as an indirect one, so a direct one
		// wins.
		if (!insn.is_indirect && process_is_code(process, insn.target)) {
			*ret = (struct call){ addr, insn.target, .is_direct = true };
			return true;
		}
		if (insn.is_indirect) {
			*ret = (struct call){ .addr = addr,
					      .target = run_to_transfer(process, addr, 1, &insn) };
			found = true;
		}
	}
	return found;
}

static bool section_holds(const struct elf_file *file, const char *name, uint64_t vaddr)
{
	struct elf_section section;

	return elf_file_section(file, name, &section) &&
	       vaddr - section.header.sh_addr < section.header.sh_size;
}

// Where code cannot address data from the pc, as on i386, a PLT entry is entered with the address
// of the GOT in a register.
static uint64_t target_from_got_register(struct process *process, uint64_t addr,
					 const struct access *slot)
{
	struct module *module = process_module_at(process, addr);
	const struct elf_file *file = module && module->image ? image_binary(module->image) : NULL;
	struct elf_section got;
	uint64_t target = 0;

	if (!file || !(section_holds(file, ".plt", addr - module->bias) ||
		       section_holds(file, ".plt.sec", addr - module->bias) ||
		       section_holds(file, ".plt.got", addr - module->bias)))
		return 0;
	if (elf_file_section(file, ".got.plt", &got) || elf_file_section(file, ".got", &got))
		process_read_word(process,
				  module->bias + got.header.sh_addr + (uint64_t)slot->offset,
				  &target);
	return target;
}

uint64_t code_stub_target(struct process *process, uint64_t addr)
{
	struct insn last = { 0 };
	uint64_t target = run_to_transfer(process, addr, LONGEST_STUB, &last);

	if (last.flow != FLOW_JUMP || !last.is_indirect || last.skip_length)
		return 0;
	return target || !last.access_count
		       ? target
		       : target_from_got_register(process, addr, last.accesses);
}

uint64_t code_follow_stubs(struct process *process, uint64_t addr)
{
	uint64_t target;

	for (size_t i = 0; i < MOST_STUBS && (target = code_stub_target(process, addr)); i++)
		addr = target;
	return addr;
}
