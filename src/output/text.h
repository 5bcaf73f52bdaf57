// The text format, and the parts of it that other formats embed. Each part ends its last line.
#pragma once

#include "output/output.h"
#include "output/text_stack.h"

void text_write_report(const struct output *output, const struct report *report);

// The program and the summary, on one line.
void text_title(struct pen *pen, const struct report *report);
// Labelled lines: signal, message, signature, process and core.
void text_facts(struct pen *pen, const struct report *report);
// Starts one more such line.
void text_label(struct pen *pen, const char *label);

// The next three start each of their blocks with an empty line, and may have none.
void text_thread(struct pen *pen, const struct report *report, const struct thread_set *set,
		 bool is_brief);
// The instruction and the registers.
void text_machine(struct pen *pen, const struct report_crash *crash);
// Modules that need attention, and warnings.
void text_notes(struct pen *pen, const struct report *report);

static inline struct pen text_pen(const struct output *output)
{
	return (struct pen){ output->stream, output->colour ? INK_TERMINAL : INK_PLAIN, 0 };
}
