#include "output/text_groups.h"

#include <string.h>

#define LISTED_CORES 3
#define LISTED_STACKS 4

void text_totals(struct pen *pen, const struct groups *groups)
{
	if (groups->crash_count) {
		pen_count(pen, STYLE_STRONG, groups->crash_count, "crash", "crashes");
		pen_printf(pen, STYLE_STRONG, ", %zu distinct", groups->all.count);
		if (groups->has_baseline)
			pen_printf(pen, groups->new_count ? STYLE_ALARM : STYLE_STRONG, ", %zu new",
				   groups->new_count);
	} else if (!groups->failures.count) {
		pen_write(pen, STYLE_STRONG, "No crashes");
	}
	if (groups->failures.count) {
		pen_write(pen, STYLE_PLAIN, groups->crash_count ? "; " : "");
		pen_count(pen, STYLE_CAUTION, groups->failures.count, "input", "inputs");
		pen_write(pen, STYLE_CAUTION, " could not be analysed");
	}
}

void text_count(struct pen *pen, const struct groups *groups, const struct group *group)
{
	pen_count(pen, STYLE_STRONG, group->count, "crash", "crashes");
	// Without a baseline every group is new, which is not worth saying.
	if (groups->has_baseline)
		pen_write(pen, group->is_new ? STYLE_ALARM : STYLE_FAINT,
			  group->is_new ? ", new" : ", known");
}

static void write_other_cores(struct pen *pen, const struct group *group)
{
	const char *example = group->example->core_path;
	size_t others = 0;

	for (size_t i = 0; i < group->cores.count; i++) {
		const char *path = group->cores.items[i];

		if (example && strcmp(path, example) == 0) {
			example = NULL;
		} else if (others++ < LISTED_CORES) {
			if (others == 1)
				text_label(pen, "Also in");
			pen_printf(pen, STYLE_PLAIN, "%s%s", others > 1 ? ", " : "", path);
		}
	}
	if (others > LISTED_CORES)
		pen_printf(pen, STYLE_PLAIN, " and %zu more", others - LISTED_CORES);
	if (others)
		pen_newline(pen);
}

void text_group(struct pen *pen, const struct group *group)
{
	const struct report *report = group->example;
	size_t stacks = 0;

	text_facts(pen, report);
	write_other_cores(pen, group);
	for (size_t i = 0; i < report->thread_count && stacks < LISTED_STACKS; i++) {
		const struct report_thread *thread = &report->threads[i];

		if (outline_has_thread(report, thread)) {
			text_thread(pen, report, &(struct thread_set){ { &thread, 1, 1 } }, true);
			stacks++;
		}
	}
	text_notes(pen, report);
}

void text_failure(struct pen *pen, const struct failure *failure)
{
	pen_tab(pen, 4);
	if (failure->path)
		pen_printf(pen, STYLE_PLAIN, "%s: ", failure->path);
	pen_write(pen, STYLE_CAUTION, failure->message);
	pen_newline(pen);
}

void text_write_groups(const struct output *output, const struct groups *groups)
{
	struct pen pen = text_pen(output);

	text_totals(&pen, groups);
	pen_newline(&pen);
	for (size_t i = 0; i < groups->all.count; i++) {
		const struct group *group = groups->all.items[i];

		pen_newline(&pen);
		pen_printf(&pen, STYLE_STRONG, "=== %zu of %zu: ", i + 1, groups->all.count);
		text_count(&pen, groups, group);
		pen_newline(&pen);
		text_title(&pen, group->example);
		text_group(&pen, group);
	}
	if (groups->failures.count) {
		pen_newline(&pen);
		pen_write(&pen, STYLE_STRONG, "=== Not analysed");
		pen_newline(&pen);
	}
	for (size_t i = 0; i < groups->failures.count; i++)
		text_failure(&pen, &groups->failures.items[i]);
}
