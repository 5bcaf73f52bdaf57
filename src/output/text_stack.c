#include "output/text_stack.h"

#include <inttypes.h>
#include <string.h>

#define LISTED_THREADS 6
// A longer name pushes its own line's place to the right, not every line's.
#define WIDEST_ALIGNED_NAME 44
// Of a brief stack, from its top and again from the blamed frame.
#define BRIEF_FRAMES 16

static const char *const guesses[] = {
	[TRUST_CODE_ANALYSIS] = "guessed from the code",
	[TRUST_FRAME_POINTER] = "guessed from the frame pointer",
	[TRUST_SCAN] = "guessed by scanning",
};

static const char *const kinds[] = {
	[KIND_INLINE] = "inlined",
	[KIND_TAIL_CALL] = "tail call",
	[KIND_INTERPRETED] = "interpreted",
};

static const char *const stops[] = {
	[STOP_MEMORY_MISSING] = "the rest of the stack is not in the core",
	[STOP_CODE_MISSING] = "cannot go on without the last frame's binary",
	[STOP_BAD_RETURN] = "the next return address is overwritten",
	[STOP_NO_CALLER] = "no caller could be found",
	[STOP_LOOP] = "the stack leads back into itself",
	[STOP_FRAME_LIMIT] = "stopped at the limit on frames",
};

struct stack_layout {
	struct pen *pen;
	size_t name_column, place_column;
	uint64_t number; // of the next frame, counting those that are not shown
};

static void write_wait(struct pen *pen, const struct thread_set *set)
{
	const struct report_wait *wait = &set->threads.items[0]->wait;
	bool has_address = wait->address != 0;

	for (size_t i = 1; i < set->threads.count; i++)
		has_address &= set->threads.items[i]->wait.address == wait->address;
	if (wait->owner_tid && strcmp(wait->kind, "join") == 0) {
		pen_printf(pen, STYLE_PLAIN, ", waiting for thread %d to end", wait->owner_tid);
		return;
	}
	pen_printf(pen, STYLE_PLAIN, ", waiting on %s", wait->kind);
	if (has_address)
		pen_printf(pen, STYLE_PLAIN, " 0x%" PRIx64, wait->address);
	if (wait->owner_tid)
		pen_printf(pen, STYLE_CAUTION, ", held by thread %d", wait->owner_tid);
}

// The first thread is not at fault if the process was stopped from outside.
static const char *first_thread_mark(const struct report_crash *crash)
{
	if (!same_text(crash->cause, "snapshot") && !same_text(crash->cause, "killed") &&
	    !same_text(crash->cause, "deadlock"))
		return " (crashed)";
	return crash->signal_number ? " (signalled)" : "";
}

void text_thread_title(struct pen *pen, const struct report *report, const struct thread_set *set)
{
	const struct report_thread *first = set->threads.items[0];
	size_t count = set->threads.count;

	if (count == 1) {
		pen_printf(pen, STYLE_STRONG, "Thread %d", first->tid);
	} else {
		pen_printf(pen, STYLE_STRONG, "%zu threads", count);
		for (size_t i = 0; i < MIN(count, LISTED_THREADS); i++)
			pen_printf(pen, STYLE_PLAIN, "%s%d", i ? ", " : " (",
				   set->threads.items[i]->tid);
		pen_write(pen, STYLE_PLAIN, count > LISTED_THREADS ? ", ...)" : ")");
	}
	if (first->crashed)
		pen_write(pen, STYLE_ALARM, first_thread_mark(&report->crash));
	if (first->wait.kind)
		write_wait(pen, set);
}

static const char *site_name(const struct report_site *site)
{
	if (site->is_signal_trampoline)
		return "<signal handler called>";
	return site->function ? site->function : "??";
}

static struct stack_layout lay_out(struct pen *pen, const struct report_thread *thread)
{
	uint64_t last = 0;
	size_t widest = 0;

	for (size_t i = 0; i < thread->frame_count; i++) {
		size_t width = escape_width(site_name(thread->frames[i].site));

		if (width <= WIDEST_ALIGNED_NAME)
			widest = MAX(widest, width);
		last += (uint64_t)thread->frames[i].omitted_before + (i > 0);
	}

	size_t name_column = (size_t)snprintf(NULL, 0, "> #%" PRIu64 "  ", MAX(last, 10));

	return (struct stack_layout){ pen, name_column, name_column + widest + 2, 0 };
}

// Rust's library is recorded under /rustc/COMMIT, a folder that exists nowhere.
static const char *shown_file(const char *file)
{
	const char *library = has_prefix(file, "/rustc/") ? strstr(file, "/library/") : NULL;

	return library ? library + 1 : file;
}

static void write_place(struct pen *pen, const struct report_site *site)
{
	const char *module =
		site->module && site->module->path ? short_name(site->module->path) : NULL;

	if (site->file && site->line) {
		pen_printf(pen, STYLE_PLACE, "%s:%u", shown_file(site->file), site->line);
		return;
	}
	if (site->file)
		pen_printf(pen, STYLE_PLACE, "%s ", site->file);
	if (module)
		pen_printf(pen, STYLE_FAINT, "%s+0x%" PRIx64, module, site->module_offset);
	else
		pen_printf(pen, STYLE_FAINT, "0x%" PRIx64, site->pc);
}

static void write_variables(const struct stack_layout *layout,
			    const struct report_variables *variables)
{
	struct pen *pen = layout->pen;

	for (size_t i = 0; i < variables->count; i++) {
		const struct report_variable *variable = &variables->items[i];

		pen_tab(pen, layout->name_column + 2);
		pen_write(pen, STYLE_FAINT, variable->is_argument ? "arg   " : "local ");
		pen_printf(pen, STYLE_PLAIN, "%s = ", variable->name ? variable->name : "??");
		if (variable->value)
			pen_write(pen, STYLE_PLAIN, variable->value);
		else
			pen_write(pen, STYLE_FAINT, "<optimised out>");
		if (variable->type)
			pen_printf(pen, STYLE_FAINT, "  (%s)", variable->type);
		pen_newline(pen);
	}
}

// Starts a line that stands where frames would.
static struct pen *begin_remark(const struct stack_layout *layout)
{
	pen_write(layout->pen, STYLE_FAINT, "  ...");
	pen_tab(layout->pen, layout->name_column);
	return layout->pen;
}

static void write_remark(const struct stack_layout *layout, const char *text)
{
	pen_write(begin_remark(layout), STYLE_CAUTION, text);
	pen_newline(layout->pen);
}

static void write_omitted(struct stack_layout *layout, uint64_t count, const char *advice)
{
	if (!count)
		return;
	pen_count(begin_remark(layout), STYLE_FAINT, count, "more frame", "more frames");
	pen_write(layout->pen, STYLE_FAINT, advice);
	pen_newline(layout->pen);
	layout->number += count;
}

static void write_dropped(struct stack_layout *layout, uint64_t count)
{
	write_omitted(layout, count, " (--max-frames 0 keeps all)");
}

static void write_frame(struct stack_layout *layout, const struct report_frame *frame)
{
	struct pen *pen = layout->pen;
	const struct report_site *site = frame->site;
	bool is_guessed = frame_is_guessed(frame);

	write_dropped(layout, frame->omitted_before);
	if (frame->follows_gap)
		write_remark(layout, "frames are lost here");
	if (frame->is_blamed)
		pen_write(pen, STYLE_ALARM, "> ");
	else
		pen_write(pen, is_guessed ? STYLE_CAUTION : STYLE_PLAIN, is_guessed ? "? " : "  ");
	pen_printf(pen, STYLE_FAINT, "#%" PRIu64, layout->number++);
	pen_tab(pen, layout->name_column);
	pen_write(pen, frame->is_blamed ? STYLE_ALARM : STYLE_PLAIN, site_name(site));
	pen_tab(pen, layout->place_column);
	write_place(pen, site);
	if (site->kind != KIND_PHYSICAL)
		pen_printf(pen, STYLE_FAINT, "  [%s]", kinds[site->kind]);
	if (is_guessed)
		pen_printf(pen, STYLE_CAUTION, "  [%s]", guesses[frame->trust]);
	pen_newline(pen);
	if (frame->variables)
		write_variables(layout, frame->variables);
}

static void write_repeats(struct stack_layout *layout, struct cycle cycle)
{
	struct pen *pen = begin_remark(layout);
	uint64_t last = layout->number - 1;

	if (cycle.length == 1)
		pen_printf(pen, STYLE_STRONG, "#%" PRIu64 " repeats ", last);
	else
		pen_printf(pen, STYLE_STRONG, "#%" PRIu64 " to #%" PRIu64 " repeat ",
			   layout->number - cycle.length, last);
	pen_count(pen, STYLE_STRONG, cycle.repeats, "more time", "more times");
	pen_newline(pen);
	layout->number += cycle.length * cycle.repeats;
}

// Passes over frames up to the blamed one, or all if none is to come. Returns where to go on.
static size_t skip_frames(struct stack_layout *layout, const struct report_thread *thread,
			  size_t next)
{
	uint64_t count = 0;

	for (; next < thread->frame_count && !thread->frames[next].is_blamed; next++)
		count += (uint64_t)thread->frames[next].omitted_before + 1;
	write_omitted(layout, count, "");
	return next;
}

void text_stack(struct pen *pen, const struct report_thread *thread, bool is_brief)
{
	struct stack_layout layout = lay_out(pen, thread);
	size_t shown = 0;

	for (size_t next = 0; next < thread->frame_count && !ferror(pen->stream);) {
		if (is_brief && shown >= BRIEF_FRAMES && !thread->frames[next].is_blamed) {
			next = skip_frames(&layout, thread, next);
			continue;
		}

		struct cycle cycle = fold_cycle(thread, next);

		for (size_t i = next; i < next + cycle.length; i++) {
			write_frame(&layout, &thread->frames[i]);
			shown = thread->frames[i].is_blamed ? 1 : shown + 1;
		}
		if (cycle.repeats)
			write_repeats(&layout, cycle);
		next += cycle.length * (1 + cycle.repeats);
	}
	write_dropped(&layout, thread->omitted_after);
	if (thread->stop_reason != STOP_OUTERMOST)
		write_remark(&layout, stops[thread->stop_reason]);
}
