#include "random_report.h"

#include "output/buffer.h"
#include "report/fields.h"
#include "unit.h"

const char *random_text(uint64_t *seed, struct arena *arena)
{
	static const char *const pieces[] = {
		"main", "/usr/lib/", " ",  "<b>",      "&",    "\"",	     "\\",   "```",
		"|",	"\n",	     "\t", "\x1b[2J",  "\x7f", "}",	     "\xff", "\xc3",
		"\xa9", "\u202e",    "語", "\xc2\x9b", "😀",    "\U000e0041", "%n",   "\xed\xa0\x80",
	};
	const char *text = "";

	for (uint64_t count = random_below(seed, 6); count > 0; count--)
		text = arena_printf(arena, "%s%s", text,
				    pieces[random_below(seed, ARRAY_SIZE(pieces))]);
	return text;
}

static void fill(uint64_t *seed, struct arena *arena, const struct field *fields, void *record)
{
	for (const struct field *field = fields; field->name; field++) {
		if (random_below(seed, field->presence == OMITTED_IF_ZERO ? 20 : 2) != 0)
			continue;
		if (field->type == FIELD_TEXT)
			field_set_text(field, record, random_text(seed, arena));
		else if (field->type == FIELD_ENUM)
			field_set(field, record, random_below(seed, field->names->count));
		else if (field->type == FIELD_ADDRESS)
			field_set(field, record, *seed);
		else if (field->type == FIELD_INTEGER)
			field_set(field, record, random_below(seed, 100) - 10);
		else
			field_set(field, record,
				  field->type == FIELD_FLAG ? 1 : random_below(seed, 99));
	}
}

static const char **random_texts(uint64_t *seed, struct arena *arena, size_t *ret_count)
{
	const char **texts = ARENA_ARRAY(arena, const char *, 3);

	*ret_count = random_below(seed, 4);
	for (size_t i = 0; i < *ret_count; i++)
		texts[i] = random_text(seed, arena);
	return texts;
}

static struct report_site *random_sites(uint64_t *seed, struct report *report)
{
	struct arena *arena = &report->arena;

	report->module_count = 1 + random_below(seed, 3);
	report->modules = ARENA_ARRAY(arena, struct report_module, report->module_count);
	for (size_t i = 0; i < report->module_count; i++) {
		fill(seed, arena, module_fields, &report->modules[i]);
		report->modules[i].build_id = i % 2 ? NULL : "0102030405060708";
	}
	report->site_count = 1 + random_below(seed, 4);

	struct report_site *sites = ARENA_ARRAY(arena, struct report_site, report->site_count);

	for (size_t i = 0; i < report->site_count; i++) {
		fill(seed, arena, site_fields, &sites[i]);
		sites[i].id = i;
		sites[i].pc = 0x1000 + i;
		sites[i].module = i < report->module_count ? &report->modules[i] : NULL;
	}
	return sites;
}

static void fill_thread(uint64_t *seed, struct report *report, const struct report_site *sites,
			struct report_thread *thread)
{
	struct arena *arena = &report->arena;

	fill(seed, arena, thread_fields, thread);
	if (random_below(seed, 2)) {
		fill(seed, arena, wait_fields, &thread->wait);
		thread->wait.kind = "mutex";
	}
	thread->frame_count = random_below(seed, 30);
	thread->frames = ARENA_ARRAY(arena, struct report_frame, thread->frame_count);
	for (size_t i = 0; i < thread->frame_count; i++) {
		struct report_frame *frame = &thread->frames[i];

		frame->site = &sites[random_below(seed, report->site_count)];
		if (random_below(seed, 3) == 0)
			fill(seed, arena, frame_fields, frame);
		if (random_below(seed, 30) == 0) {
			struct report_variables *variables = arena_alloc(
				arena, 1, sizeof(*variables) + sizeof(variables->items[0]));

			variables->count = 1;
			fill(seed, arena, variable_fields, variables->items);
			frame->variables = variables;
		}
	}
}

struct report *random_report(uint64_t seed)
{
	static struct report_register registers[] = { { "rax", 0 }, { "rip", UINT64_MAX } };
	static int cycle[] = { 7, 8 };
	struct report *report = report_open();
	struct arena *arena = &report->arena;
	struct report_crash *crash = &report->crash;
	const struct report_site *sites = random_sites(&seed, report);

	fill(&seed, arena, core_fields, report);
	fill(&seed, arena, process_fields, report);
	fill(&seed, arena, crash_fields, crash);
	crash->recursion = random_texts(&seed, arena, &crash->recursion_count);
	crash->registers = registers;
	crash->register_count = random_below(&seed, 3);
	crash->deadlock = cycle;
	crash->deadlock_count = random_below(&seed, 3);
	report->warnings = random_texts(&seed, arena, &report->warning_count);
	if (random_below(&seed, 2)) {
		report->system = ARENA_NEW(arena, struct report_system);
		fill(&seed, arena, system_fields, report->system);
	}
	report->thread_count = random_below(&seed, 4);
	report->threads = ARENA_ARRAY(arena, struct report_thread, report->thread_count);
	for (size_t i = 0; i < report->thread_count; i++) {
		if (i > 0 && random_below(&seed, 2))
			report->threads[i] = report->threads[i - 1];
		else
			fill_thread(&seed, report, sites, &report->threads[i]);
	}
	return report;
}

char *rendered_report(const struct report *report, enum format format)
{
	struct buffer buffer;
	struct error error;

	assert_true(
		output_report(&(struct output){ buffer_open(&buffer), format }, report, &error));
	return buffer_close(&buffer);
}

char *rendered_groups(const struct groups *groups, enum format format)
{
	struct buffer buffer;
	struct error error;

	assert_true(
		output_groups(&(struct output){ buffer_open(&buffer), format }, groups, &error));
	return buffer_close(&buffer);
}
