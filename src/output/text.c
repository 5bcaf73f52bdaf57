#include "output/text.h"

#include <inttypes.h>
#include <string.h>

#include "base/limits.h"
#include "report/names.h"

#define VALUE_COLUMN 11
#define SIGNATURE_WIDTH 100
#define REGISTERS_PER_LINE 4
#define WIDEST_ALIGNED_REGISTER 8
#define SOURCE_TAB_WIDTH ((size_t)4)
#define LISTED_DEADLOCK_THREADS 16

void text_title(struct pen *pen, const struct report *report)
{
	pen_printf(pen, STYLE_STRONG, "%s: ", outline_program(report));
	pen_write(pen, STYLE_ALARM, outline_summary(report));
	pen_newline(pen);
}

void text_label(struct pen *pen, const char *label)
{
	pen_write(pen, STYLE_FAINT, label);
	pen_tab(pen, VALUE_COLUMN);
}

// Writes nothing for NULL.
static void write_part(struct pen *pen, const char *before, const char *text, const char *after)
{
	if (text)
		pen_printf(pen, STYLE_PLAIN, "%s%s%s", before, text, after);
}

static void write_signal(struct pen *pen, const struct report_crash *crash)
{
	text_label(pen, "Signal");
	if (crash->signal)
		pen_write(pen, STYLE_STRONG, crash->signal);
	else if (crash->signal_number)
		pen_printf(pen, STYLE_STRONG, "%d", crash->signal_number);
	else
		pen_write(pen, STYLE_PLAIN, "none");
	write_part(pen, " (", crash->code, ")");
	write_part(pen, ", ", crash->access, "");
	if (crash->has_address)
		pen_printf(pen, STYLE_PLAIN, " at 0x%" PRIx64, crash->address);
	write_part(pen, " through ", crash->base_register, "");
	write_part(pen, ", system call ", crash->syscall, "");
	if (crash->sender_pid)
		pen_printf(pen, STYLE_PLAIN, ", sent by pid %d", crash->sender_pid);
	pen_newline(pen);
}

// A long one goes on in the next line, from the start of a label.
static void write_signature(struct pen *pen, const struct report_crash *crash)
{
	text_label(pen, "Signature");
	for (const char *part = crash->signature, *end; *part; part = end) {
		end = strstr(part + 1, " | ") ?: strchr(part, '\0');
		if (part > crash->signature &&
		    pen->column + (size_t)(end - part) > SIGNATURE_WIDTH) {
			pen_newline(pen);
			pen_tab(pen, VALUE_COLUMN);
			part++;
		}
		pen_printf(pen, STYLE_PLAIN, "%.*s", (int)(end - part), part);
	}
	if (crash->fingerprint)
		pen_printf(pen, STYLE_FAINT, "  [%s]", crash->fingerprint);
	pen_newline(pen);
}

static void write_diagnosis(struct pen *pen, const struct report *report)
{
	const struct report_crash *crash = &report->crash;

	if (crash->signature)
		write_signature(pen, crash);
	if (crash->message && !escape_contains(outline_summary(report), crash->message)) {
		text_label(pen, "Message");
		pen_paragraph(pen, STYLE_STRONG, crash->message);
		pen_newline(pen);
	}
	if (crash->recursion_count) {
		text_label(pen, "Recursion");
		for (size_t i = 0; i < crash->recursion_count; i++)
			write_part(pen, i ? ", " : "", crash->recursion[i], "");
		pen_newline(pen);
	}
}

static void write_deadlock(struct pen *pen, const struct report_crash *crash)
{
	size_t listed = MIN(crash->deadlock_count, LISTED_DEADLOCK_THREADS);

	text_label(pen, "Deadlock");
	pen_printf(pen, STYLE_PLAIN, "thread %d waits for ", crash->deadlock[0]);
	for (size_t i = 1; i < listed; i++)
		pen_printf(pen, STYLE_PLAIN, "%d, which waits for ", crash->deadlock[i]);
	if (listed < crash->deadlock_count)
		pen_printf(pen, STYLE_PLAIN, "%zu more in turn, and the last for ",
			   crash->deadlock_count - listed);
	pen_printf(pen, STYLE_PLAIN, "%d", crash->deadlock[0]);
	pen_newline(pen);
}

static void write_process(struct pen *pen, const struct report *report)
{
	text_label(pen, "Process");
	pen_write(pen, STYLE_PLAIN,
		  report->executable ? report->executable : outline_program(report));
	if (report->pid)
		pen_printf(pen, STYLE_PLAIN, ", pid %d", report->pid);
	write_part(pen, ", ", report->architecture, "");
	if (report->thread_count > 1)
		pen_printf(pen, STYLE_PLAIN, ", %zu threads", report->thread_count);

	struct package package = outline_package(report);

	write_part(pen, ", package ", package.name, "");
	write_part(pen, " ", package.name ? package.version : NULL, "");
	pen_newline(pen);
}

static void write_system(struct pen *pen, const struct report_system *system)
{
	text_label(pen, "System");
	pen_write(pen, STYLE_PLAIN, system->host ? system->host : "unknown host");
	write_part(pen, ", ", system->unit, "");
	if (system->has_uid)
		pen_printf(pen, STYLE_PLAIN, ", uid %" PRIu32, system->uid);
	write_part(pen, ", ", system->time, "");
	if (system->occurrences > 1)
		pen_printf(pen, STYLE_STRONG, ", %" PRIu64 " times", system->occurrences);
	pen_newline(pen);
}

void text_facts(struct pen *pen, const struct report *report)
{
	write_signal(pen, &report->crash);
	write_diagnosis(pen, report);
	if (report->crash.deadlock_count)
		write_deadlock(pen, &report->crash);
	write_process(pen, report);
	if (report->system)
		write_system(pen, report->system);
	if (report->core_path) {
		text_label(pen, "Core");
		pen_write(pen, STYLE_PLAIN, report->core_path);
		if (report->truncated)
			pen_write(pen, STYLE_CAUTION, " (truncated)");
		pen_newline(pen);
	}
}

void text_thread(struct pen *pen, const struct report *report, const struct thread_set *set,
		 bool is_brief)
{
	pen_newline(pen);
	text_thread_title(pen, report, set);
	pen_newline(pen);
	text_stack(pen, set->threads.items[0], is_brief);
}

static void write_heading(struct pen *pen, const char *heading)
{
	pen_newline(pen);
	pen_write(pen, STYLE_STRONG, heading);
	pen_newline(pen);
}

static void write_source_line(struct pen *pen, enum style style, const char *line)
{
	size_t margin = pen->column;

	while (*line) {
		size_t length = strcspn(line, "\t\r");

		pen_printf(pen, style, "%.*s", (int)length, line);
		line += length;
		if (*line && *line++ == '\t')
			pen_tab(pen, margin + roundup(pen->column - margin + 1, SOURCE_TAB_WIDTH));
	}
	pen_newline(pen);
}

static void write_source(struct pen *pen, const struct report *report)
{
	const struct report_source *source = &report->crash.source;
	const struct report_frame *blamed = source->count ? report_blamed_frame(report) : NULL;

	if (!blamed || !blamed->site->file)
		return;

	int width = snprintf(NULL, 0, "%zu", source->first_line + source->count - 1);

	write_heading(pen, blamed->site->file);
	for (size_t i = 0; i < source->count; i++) {
		size_t number = source->first_line + i;
		bool is_blamed = number == blamed->site->line;

		pen_printf(pen, is_blamed ? STYLE_ALARM : STYLE_FAINT, "%c %*zu |%s",
			   is_blamed ? '>' : ' ', width, number, *source->lines[i] ? " " : "");
		write_source_line(pen, is_blamed ? STYLE_STRONG : STYLE_PLAIN, source->lines[i]);
	}
}

static void write_registers(struct pen *pen, const struct report_crash *crash)
{
	int name_widths[REGISTERS_PER_LINE] = { 0 }, digits = 8;

	for (size_t i = 0; i < crash->register_count; i++) {
		int *width = &name_widths[i % REGISTERS_PER_LINE];

		*width = MAX(*width,
			     (int)strnlen(crash->registers[i].name, WIDEST_ALIGNED_REGISTER));
		if (crash->registers[i].value > UINT32_MAX)
			digits = 16;
	}
	write_heading(pen, "Registers");
	for (size_t i = 0; i < crash->register_count; i++) {
		const struct report_register *entry = &crash->registers[i];
		bool is_base = same_text(crash->base_register, entry->name);

		pen_printf(pen, STYLE_FAINT, "  %-*s ", name_widths[i % REGISTERS_PER_LINE],
			   entry->name);
		pen_printf(pen, is_base ? STYLE_ALARM : STYLE_PLAIN, "%0*" PRIx64, digits,
			   entry->value);
		if ((i + 1) % REGISTERS_PER_LINE == 0 || i + 1 == crash->register_count)
			pen_newline(pen);
	}
}

void text_machine(struct pen *pen, const struct report_crash *crash)
{
	if (crash->instruction) {
		write_heading(pen, "Instruction");
		write_part(pen, "  ", crash->instruction, "");
		pen_newline(pen);
	}
	if (crash->register_count)
		write_registers(pen, crash);
}

static void write_module(struct pen *pen, const struct report_module *module)
{
	write_part(pen, "  ", module->path ? module->path : "??", "");
	if (module->status != MODULE_VERIFIED)
		pen_printf(pen, STYLE_CAUTION, "  [%s]", module_status_names.items[module->status]);
	if (module->status == MODULE_MISSING && module->build_id)
		pen_printf(pen, STYLE_FAINT, "  build-id %s", module->build_id);
	pen_newline(pen);
}

static void write_note(struct pen *pen, const struct report *report, const char *note)
{
	if (!note)
		return;
	for (size_t i = 0; i < MIN(report->warning_count, LIMIT_WARNINGS); i++)
		if (escape_contains(report->warnings[i], note))
			return;
	pen_tab(pen, 4);
	pen_paragraph(pen, STYLE_FAINT, note);
	pen_newline(pen);
}

// Neighbours with the same note share it, and a note that a warning quotes is left to that.
static void write_modules(struct pen *pen, const struct report *report)
{
	const struct report_module *previous = NULL;

	for (size_t i = 0; i < report->module_count; i++) {
		const struct report_module *module = &report->modules[i];

		if (module->status == MODULE_UNUSED ||
		    (module->status == MODULE_VERIFIED && !module->note))
			continue;
		if (!previous)
			write_heading(pen, "Modules");
		else if (!same_text(previous->note, module->note))
			write_note(pen, report, previous->note);
		write_module(pen, module);
		previous = module;
	}
	if (previous)
		write_note(pen, report, previous->note);
}

void text_notes(struct pen *pen, const struct report *report)
{
	write_modules(pen, report);
	if (report->warning_count)
		write_heading(pen, "Warnings");
	for (size_t i = 0; i < report->warning_count; i++) {
		pen_tab(pen, 2);
		pen_write(pen, STYLE_CAUTION, report->warnings[i]);
		pen_newline(pen);
	}
}

void text_write_report(const struct output *output, const struct report *report)
{
	CLEANUP(thread_sets_deinit) struct thread_sets sets = fold_threads(report);
	struct pen pen = text_pen(output);

	text_title(&pen, report);
	text_facts(&pen, report);
	if (sets.all.count)
		text_thread(&pen, report, sets.all.items[0], false);
	write_source(&pen, report);
	text_machine(&pen, &report->crash);
	for (size_t i = 1; i < sets.all.count; i++)
		text_thread(&pen, report, sets.all.items[i], false);
	text_notes(&pen, report);
}
