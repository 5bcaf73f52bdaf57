#include "report/cause/detail.h"

#include <json-c/json.h>

// The general registers in their order, the pc, and then the rest.
static void list_registers(struct report *report, const struct arch *arch,
			   const struct reg_layout *layout, struct bytes raw)
{
	struct report_crash *crash = &report->crash;

	crash->registers = ARENA_ARRAY(&report->arena, struct report_register, layout->count);
	for (int rank = 0; rank <= REG_PC + 1; rank++) {
		struct cursor in = cursor_over(raw, arch->format);

		for (size_t i = 0; i < layout->count; i++) {
			const struct reg_field *field = &layout->fields[i];
			struct report_register next = { field->name, cursor_word(&in) };

			if (next.name && !in.failed &&
			    field->slot == (rank <= REG_PC ? rank : REG_NONE))
				crash->registers[crash->register_count++] = next;
		}
	}
}

static void add_registers(struct report *report, struct process *process,
			  const struct interruption *interruption)
{
	const struct arch *arch = process->arch;
	const struct reg_layout *layout = &arch->prstatus;
	struct bytes raw = process->core->threads.items[0].pr_reg;

	if (interruption) {
		if (!interruption->kind || !interruption->registers_addr)
			return;
		layout = &interruption->kind->registers;

		uint8_t *saved =
			arena_alloc(&process->arena, layout->count, arch->format.word_size);

		raw = (struct bytes){ saved,
				      process_read(process, interruption->registers_addr, saved,
						   layout->count * arch->format.word_size) };
	}
	list_registers(report, arch, layout, raw);
}

static void add_fault(struct report *report, const struct arch *arch, const struct origin *origin,
		      uint64_t pc)
{
	const struct fault *fault = &origin->fault;
	struct report_crash *crash = &report->crash;
	int number = origin->signal.number;
	char text[256];

	// Without the kernel's word or the memory map's, the operand is only a guess.
	if (number == SIGBUS ||
	    (number == SIGSEGV && (origin->signal.code != CODE_UNKNOWN || fault->certain_signal))) {
		crash->has_address = fault->has_address;
		crash->address = fault->address;
		crash->access = fault->access;
		if (fault->base != REG_NONE)
			crash->base_register = arch_slot_name(arch, fault->base);
	}
	// These two arrive after their instruction.
	if (number != SIGTRAP && number != SIGSYS && fault->code.size && arch->disassemble &&
	    arch->disassemble(fault->code, pc, text, sizeof(text)))
		crash->instruction = arena_strdup(&report->arena, text);
}

void detail_add_signal(struct report *report, struct process *process, const struct origin *origin)
{
	const struct signal_info *signal = &origin->signal;
	struct report_crash *crash = &report->crash;

	add_registers(report, process, origin->interruption);
	if (origin->kind == ORIGIN_SNAPSHOT)
		return;
	crash->signal_number = signal->number;
	crash->signal = signal_name(signal->number);
	if (signal->code != CODE_UNKNOWN) {
		crash->code_number = signal->code;
		crash->code = signal_code_name(signal->number, signal->code);
	}
	if (origin->kind == ORIGIN_SENT && signal_was_sent(signal))
		crash->sender_pid = signal->sender_pid;
	if (origin->kind == ORIGIN_FAULT)
		add_fault(report, process->arch, origin, origin_regs(process, origin)->pc);
}

static const char *string_member(struct arena *arena, struct json_object *object, const char *key)
{
	struct json_object *member = json_object_object_get(object, key);

	if (!json_object_is_type(member, json_type_string))
		return NULL;
	return arena_strdup(arena, json_object_get_string(member));
}

void detail_add_packages(struct report *report, const struct process *process)
{
	for (size_t i = 0; i < report->module_count; i++) {
		const char *note = process->modules.items[i].package_note;
		struct json_object *package = note ? json_tokener_parse(note) : NULL;

		if (!package)
			continue;
		report->modules[i].package_name = string_member(&report->arena, package, "name");
		report->modules[i].package_version =
			string_member(&report->arena, package, "version");
		json_object_put(package);
	}
}
