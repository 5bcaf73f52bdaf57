#include "report/signature/signature.h"

#include <inttypes.h>

#include "report/cause/summary.h"
#include "report/signature/frame_names.h"
#include "report/signature/shape.h"
#include "report/signature/trace.h"

// These are part of the algorithm: a change needs a new SIGNATURE_VERSION.
#define SIGNATURE_FRAMES 3
#define MOST_LABELS 16
#define INTERPRETER_DEPTH 64 // how many frames out an interpreted one is looked for
#define RECURSION_WINDOW 2048
#define RECURSION_MIN_REPEATS 3
#define RECURSION_RARITY 16 // a function this much rarer than the commonest is not in the cycle
#define LONGEST_DETAIL 120

// A program's own ways to give up. Every bug passes through them, so they do not count.
static const char giving_up[] = "*abort* *Abort* *assert* *Assert* *fatal* *Fatal* *panic* *Panic* "
				"die *_die *::die";

struct labels {
	const char *items[MOST_LABELS];
	size_t count;
	struct report_frame *blamed;
};

static bool labels_add(struct labels *labels, const char *text)
{
	for (size_t i = 0; i < labels->count; i++) {
		if (!strcmp(labels->items[i], text))
			return false;
	}
	if (labels->count == MOST_LABELS)
		return false;
	labels->items[labels->count++] = text;
	return true;
}

static bool stands_for_name(const char *label)
{
	return strchr(label, '#') || strstr(label, "+0x");
}

// A long run of hashes tells a reader no more than one hash of them all.
static void labels_shorten(struct arena *arena, struct labels *labels)
{
	size_t kept = 0;

	for (size_t i = 0; i < labels->count; i++) {
		uint64_t hash = HASH_START;
		size_t end = i;

		for (; end < labels->count && stands_for_name(labels->items[end]); end++)
			hash = hash_add(hash, labels->items[end], strlen(labels->items[end]) + 1);
		if (end - i > SIGNATURE_FRAMES) {
			labels->items[end - 1] = arena_printf(arena, "#%08" PRIx32 " (%zu frames)",
							      hash_fold(hash), end - i);
			i = end - 1;
		}
		labels->items[kept++] = labels->items[i];
	}
	labels->count = kept;
}

static const char *labels_join(struct arena *arena, const struct labels *labels,
			       const char *separator)
{
	const char *text = labels->count ? labels->items[0] : NULL;

	for (size_t i = 1; i < labels->count; i++)
		text = arena_printf(arena, "%s%s%s", text, separator, labels->items[i]);
	return text;
}

// Whether the process stopped at an instruction that is itself the bug, not just where it was.
static bool place_is_exact(enum cause cause)
{
	return cause != CAUSE_STACK_OVERFLOW && cause != CAUSE_DEADLOCK && cause != CAUSE_KILLED &&
	       cause != CAUSE_SNAPSHOT;
}

// In a stripped static program, nothing tells the C library's frames from the program's.
static bool may_be_libc(const struct trace *trace, const struct step *step)
{
	const struct module *libc = trace->labeller->libc;

	return step->label->is_nameless && libc && libc->is_executable;
}

static bool may_be_blamed(const struct trace *trace, const struct step *step,
			  const struct verdict *verdict)
{
	// Whoever called abort() is a fair guess only if no runtime is known to have.
	if (verdict->cause != CAUSE_ABORT && verdict->hides_machinery)
		return false;
	return verdict->cause < CAUSE_ASSERTION || !may_be_libc(trace, step);
}

// A set: the labels that sort first are kept, whatever order they come in.
static void labels_add_sorted(struct labels *labels, const char *text)
{
	if (labels->count == MOST_LABELS) {
		if (strcmp(text, labels->items[MOST_LABELS - 1]) >= 0 ||
		    bsearch(&text, labels->items, labels->count, sizeof(text), compare_strings))
			return;
		labels->count--;
	}
	if (labels_add(labels, text))
		qsort(labels->items, labels->count, sizeof(text), compare_strings);
}

// Adds the first native frames. Leaves the trace at the first interpreted one, if it meets one.
static void add_native(struct trace *trace, const struct verdict *verdict, struct labels *labels)
{
	enum cause cause = verdict->cause;
	struct arena *arena = &trace->labeller->process->arena;
	// Whatever lies beyond a smashed frame was overwritten.
	size_t wanted = cause == CAUSE_STACK_SMASHING ? 1 : SIGNATURE_FRAMES;
	bool is_giving_up = cause == CAUSE_ABORT;
	uint64_t first_offset = 0;
	struct trace before = *trace;
	struct step step;

	for (; wanted && labels->count < MOST_LABELS && trace_next(trace, &step); before = *trace) {
		const struct label *label = step.label;

		if (step.frame->site->kind == KIND_INTERPRETED) {
			*trace = before;
			break;
		}
		if (label->is_runtime || !labels_add(labels, label->text))
			continue;
		is_giving_up = is_giving_up && name_matches(label->text, giving_up);
		wanted -= !is_giving_up && !may_be_libc(trace, &step) &&
			  !(label->is_nameless && verdict->hides_machinery);
		if (!labels->blamed && may_be_blamed(trace, &step, verdict))
			labels->blamed = step.frame;
		if (labels->count == 1 && place_is_exact(cause))
			first_offset = label->offset;
		if (!strcmp(label->text, "main"))
			wanted = 0;
	}
	if (first_offset)
		labels->items[0] =
			arena_printf(arena, "%s+0x%" PRIx64, labels->items[0], first_offset);
}

static void add_interpreted(struct trace *trace, struct labels *labels)
{
	struct process *process = trace->labeller->process;
	size_t wanted = SIGNATURE_FRAMES;
	struct step step;

	for (size_t depth = 0; wanted && trace_next(trace, &step); depth++) {
		const struct report_site *site = step.frame->site;

		if (site->kind != KIND_INTERPRETED) {
			if (wanted == SIGNATURE_FRAMES && depth >= INTERPRETER_DEPTH)
				return;
			continue;
		}
		// The interpreter did as it was told.
		if (wanted == SIGNATURE_FRAMES &&
		    (!labels->blamed || process_module_at(process, labels->blamed->site->pc) ==
						process_module_at(process, site->pc)))
			labels->blamed = step.frame;
		wanted -= labels_add(labels, step.label->text);
	}
}

static void add_top_frames(struct trace trace, const struct verdict *verdict, struct labels *labels)
{
	struct trace start = trace;
	struct step step;

	add_native(&trace, verdict, labels);
	if (verdict->cause != CAUSE_STACK_SMASHING)
		add_interpreted(&trace, labels);
	if (!labels->count && trace_next(&start, &step))
		labels_add(labels, step.label->text);
}

// The functions that repeat near the top of the stack: sorted in `labels`, since a stack may run
// out in any of them, and innermost first in the report.
static void add_recursion(struct report *report, struct trace trace, struct labels *labels)
{
	AUTO_FREE struct step *steps = NEW_ARRAY(struct step, RECURSION_WINDOW);
	struct report_crash *crash = &report->crash;
	CLEANUP(map_deinit) struct map counts = { 0 };
	size_t total = 0, most = 0;

	while (total < RECURSION_WINDOW && trace_next(&trace, &steps[total])) {
		const struct label *label = steps[total].label;
		void **count = map_slot(&counts, label->text, strlen(label->text));

		if (label->is_runtime)
			continue;
		*count = (void *)((uintptr_t)*count + 1);
		most = MAX(most, (uintptr_t)*count);
		total++;
	}
	crash->recursion = ARENA_ARRAY(&report->arena, const char *, MOST_LABELS);
	crash->recursion_count = 0;
	for (size_t i = 0; i < total; i++) {
		const char *text = steps[i].label->text;
		void **count = map_slot(&counts, text, strlen(text));

		if ((uintptr_t)*count < MAX(RECURSION_MIN_REPEATS, most / RECURSION_RARITY))
			continue;
		*count = NULL;
		labels->blamed = labels->blamed ?: steps[i].frame;
		labels_add_sorted(labels, text);
		if (crash->recursion_count < MOST_LABELS)
			crash->recursion[crash->recursion_count++] = arena_strdup(
				&report->arena, steps[i].frame->site->function ?: text);
	}
}

static const char *fingerprint_of(struct arena *arena, const char *signature)
{
	const char *version = arena_printf(arena, "%d\n", SIGNATURE_VERSION);
	uint64_t hash = hash_add(HASH_START, version, strlen(version));

	return arena_printf(arena, "%016" PRIx64, hash_add(hash, signature, strlen(signature)));
}

void signature_set(struct report *report, const char *signature)
{
	struct report_crash *crash = &report->crash;

	crash->signature = arena_strdup(&report->arena, signature);
	crash->signature_version = SIGNATURE_VERSION;
	crash->fingerprint = crash->source_fingerprint = fingerprint_of(&report->arena, signature);
}

struct signing {
	struct report *report;
	struct labeller labeller;
	const struct stack *stacks;
	const struct verdict *verdict;
	const size_t *threads;
	size_t thread_count;
};

static struct labels label_thread(struct signing *signing, size_t thread, bool is_of_source)
{
	const struct verdict *verdict = signing->verdict;
	struct trace trace = {
		.labeller = &signing->labeller,
		.thread = &signing->report->threads[thread],
		.stack = &signing->stacks[thread],
		.first_frame = thread == 0 ? verdict->first_frame : 0,
		.is_of_source = is_of_source,
	};
	struct labels labels = { 0 };

	if (verdict->cause == CAUSE_STACK_OVERFLOW)
		add_recursion(signing->report, trace, &labels);
	if (!labels.count)
		add_top_frames(trace, verdict, &labels);
	labels_shorten(&signing->labeller.process->arena, &labels);
	return labels;
}

static struct labels label_threads(struct signing *signing, bool is_of_source)
{
	struct labels labels = { 0 };

	if (signing->thread_count == 1)
		return label_thread(signing, signing->threads[0], is_of_source);
	for (size_t i = 0; i < signing->thread_count; i++) {
		struct labels own = label_thread(signing, signing->threads[i], is_of_source);

		if (own.count)
			labels_add_sorted(&labels, labels_join(&signing->labeller.process->arena,
							       &own, " < "));
		labels.blamed = labels.blamed ?: own.blamed;
	}
	return labels;
}

static const char *spell_out(const struct signing *signing, const struct labels *labels)
{
	struct arena *arena = &signing->labeller.process->arena;
	const char *text = signing->report->crash.cause;
	const char *detail = signing->verdict->detail;

	if (labels->count)
		text = arena_printf(arena, "%s | %s", text, labels_join(arena, labels, " | "));
	if (detail)
		text = arena_printf(arena, "%s | %s", text,
				    one_line(arena, detail, LONGEST_DETAIL));
	return text;
}

static bool runs_script(const struct report_thread *thread)
{
	for (size_t i = 0; i < MIN(thread->frame_count, RECURSION_WINDOW); i++) {
		if (thread->frames[i].site->kind == KIND_INTERPRETED)
			return true;
	}
	return false;
}

struct report_frame *signature_make(struct report *report, struct process *process,
				    const struct stack *stacks, const struct verdict *verdict,
				    const size_t *threads, size_t thread_count)
{
	struct signing signing = {
		report,	 { .process = process, .libc = process_libc(process) },
		stacks,	 verdict,
		threads, thread_count,
	};

	// Its functions change with each release, and most have names only with its debuginfo. But
	// a recursion may have no others.
	signing.labeller.skips_interpreter =
		verdict->cause != CAUSE_STACK_OVERFLOW && runs_script(&report->threads[threads[0]]);

	struct labels physical = label_threads(&signing, false);
	// Last, so that `crash.recursion` has the inlined functions too.
	struct labels source = label_threads(&signing, true);

	signature_set(report, spell_out(&signing, &physical));
	report->crash.source_fingerprint =
		fingerprint_of(&report->arena, spell_out(&signing, &source));
	map_deinit(&signing.labeller.labels);
	return physical.blamed;
}
