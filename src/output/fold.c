#include "output/fold.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/map.h"

// The longest cycle that is looked for, in frames. Each frame is compared with this many others.
#define MAX_CYCLE_LENGTH 64
// A line that says what is hidden is not worth fewer frames than this.
#define FEWEST_FOLDED_FRAMES 3

// By content, since a stored report need not share its sites as the analysis did.
static bool same_site(const struct report_site *a, const struct report_site *b)
{
	return a == b || (a->pc == b->pc && a->line == b->line && a->kind == b->kind &&
			  a->is_signal_trampoline == b->is_signal_trampoline &&
			  same_text(a->function, b->function) && same_text(a->file, b->file));
}

// Whether showing `shown` says all that there is to say of `frame` itself.
static bool stands_for(const struct report_frame *shown, const struct report_frame *frame)
{
	return same_site(shown->site, frame->site) && !frame->is_blamed && !frame->variables &&
	       (shown->trust == frame->trust ||
		(!frame_is_guessed(shown) && !frame_is_guessed(frame)));
}

struct cycle fold_cycle(const struct report_thread *thread, size_t start)
{
	const struct report_frame *frames = thread->frames + start;
	size_t count = thread->frame_count - start;
	struct cycle best = { 1, 0 };
	size_t best_end = 0;

	for (size_t length = 1; length <= MAX_CYCLE_LENGTH && length < count; length++) {
		size_t end = length;

		if (frames[length].omitted_before || frames[length].follows_gap)
			break;
		while (end < count && stands_for(&frames[end - length], &frames[end]) &&
		       !frames[end].omitted_before && !frames[end].follows_gap)
			end++;

		size_t repeats = end / length - 1;

		// A longer cycle wins only if it reaches further, as when it holds a shorter one.
		if (repeats * length >= FEWEST_FOLDED_FRAMES && end > best_end) {
			best = (struct cycle){ length, repeats };
			best_end = end;
		}
		if (best_end > 2 * MAX_CYCLE_LENGTH)
			break;
	}
	return best;
}

static uint64_t hash_thread(const struct report_thread *thread)
{
	uint64_t hash = (uint64_t)thread->wait.owner_tid;

	if (thread->wait.kind)
		hash = XXH3_64bits_withSeed(thread->wait.kind, strlen(thread->wait.kind), hash);
	for (size_t i = 0; i < thread->frame_count; i++) {
		const struct report_frame *frame = &thread->frames[i];
		const struct report_site *site = frame->site;
		uint64_t key[] = { site->pc, site->line, frame->omitted_before };

		hash = XXH3_64bits_withSeed(key, sizeof(key), hash);
	}
	return hash + thread->omitted_after + thread->stop_reason + BIT(32) * thread->crashed;
}

static bool same_thread(const struct report_thread *a, const struct report_thread *b)
{
	if (a->crashed || b->crashed || a->frame_count != b->frame_count ||
	    a->stop_reason != b->stop_reason || a->omitted_after != b->omitted_after ||
	    a->wait.owner_tid != b->wait.owner_tid || !same_text(a->wait.kind, b->wait.kind))
		return false;
	for (size_t i = 0; i < a->frame_count; i++) {
		const struct report_frame *shown = &a->frames[i], *frame = &b->frames[i];

		if (!stands_for(shown, frame) || shown->variables ||
		    shown->omitted_before != frame->omitted_before ||
		    shown->follows_gap != frame->follows_gap)
			return false;
	}
	return true;
}

struct thread_sets fold_threads(const struct report *report)
{
	CLEANUP(map_deinit) struct map by_hash = { 0 };
	struct thread_sets sets = { 0 };

	for (size_t i = 0; i < report->thread_count; i++) {
		const struct report_thread *thread = &report->threads[i];
		void **slot = map_slot_number(&by_hash, hash_thread(thread));
		struct thread_set *set = *slot;

		if (!set || !same_thread(set->threads.items[0], thread)) {
			set = *slot = NEW(struct thread_set);
			vec_push(&sets.all, set);
		}
		vec_push(&set->threads, thread);
	}
	return sets;
}

void thread_sets_deinit(struct thread_sets *sets)
{
	vec_for_each(set, &sets->all) {
		vec_deinit(&(*set)->threads);
		free(*set);
	}
	vec_deinit(&sets->all);
}
