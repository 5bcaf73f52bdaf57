// Finds where the true chain resumes above a frame that leads nowhere.
#include "base/limits.h"
#include "unwind/evidence.h"

struct resumption {
	struct position position;
	struct chain chain;
};

// The frame pointer was saved below the return address, or is still the callee's.
static bool choose_fp(struct step *step, uint64_t slot, size_t choice, struct position *position)
{
	const struct arch *arch = step->unwinder->arch;
	uint64_t fp = 0;

	position->regs.known &= ~BIT(arch->fp);
	if (choice == 0)
		return true;
	if (choice == 1)
		regs_get(&step->callee->regs, arch->fp, &fp);
	else
		process_read_word(step->unwinder->process,
				  slot - (choice - 1) * arch->format.word_size, &fp);
	regs_set(&position->regs, arch->fp, fp);
	return fp > slot && fp - slot < LIMIT_SCAN_BYTES;
}

static struct resumption try_slot(struct step *step, uint64_t slot)
{
	const struct arch *arch = step->unwinder->arch;
	const struct frame_record *record = &arch->frame_record;
	size_t choices = 2 + (size_t)__builtin_popcountll(arch->callee_saved);
	struct resumption best = { .chain.end = CHAIN_BROKEN }, next;

	if (!caller_from_record(step, slot - (uint64_t)record->return_address, TRUST_SCAN,
				&next.position))
		return best;
	for (size_t i = 0; i < (record->ends_frame ? choices : 1) && best.chain.end < CHAIN_RUNS_ON;
	     i++) {
		if (record->ends_frame && !choose_fp(step, slot, i, &next.position))
			continue;
		next.chain = follow_chain(step, &next.position, LIMIT_LOOKAHEAD_FRAMES);
		if (next.chain.end > best.chain.end)
			best = next;
	}
	return best;
}

// A chain that is cut proves little. It counts only above missing code, where no better one may
// exist, and only if its call can have led into such code.
static bool may_resume_cut_chain(struct step *step, struct resumption *found)
{
	return step->callee->site->is_code &&
	       !site_has_bytes(&step->unwinder->sites, step->callee->site) &&
	       found->chain.length > 0 && judge_link(step, &found->position) >= LINK_POSSIBLE;
}

enum proposal propose_resumption(struct step *step, struct position *ret)
{
	struct unwinder *unwinder = step->unwinder;
	uint64_t start = step->callee->frame.sp;
	struct resumption best = { .chain.end = CHAIN_BROKEN };

	if (step->is_trial)
		return PROPOSE_NOTHING;
	// A rule that ran on an overwritten register gives a frame's end that is garbage too.
	if (step->smashed_end - start < LIMIT_SCAN_BYTES)
		start = step->smashed_end;
	for (struct scan scan = scan_from(unwinder, start);
	     best.chain.end < CHAIN_RUNS_ON && scan_next(unwinder, &scan);) {
		if (best.chain.end == CHAIN_CUT && scan.slot >= best.chain.last_sp)
			break;

		struct resumption found = try_slot(step, scan.slot);

		// Of two chains over the same words one is stale, and stale frames tend to lie
		// deeper.
		if (found.chain.end >= CHAIN_RUNS_ON ||
		    (found.chain.end == CHAIN_CUT && may_resume_cut_chain(step, &found) &&
		     (best.chain.end == CHAIN_BROKEN || found.chain.last_sp > best.chain.last_sp)))
			best = found;
	}
	if (best.chain.end == CHAIN_BROKEN)
		return PROPOSE_NOTHING;
	*ret = best.position;
	ret->frame.follows_gap = judge_link(step, &best.position) < LINK_REACHES;
	return PROPOSE_CALLER;
}
