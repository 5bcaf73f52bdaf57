#include "unwind/tail_calls.h"

#include "base/limits.h"
#include "base/map.h"
#include "unwind/branch_target.h"
#include "unwind/tail_exits.h"

// Real chains have two or three links, and the search a few dozen jumps.
#define LIMIT_TAIL_CALL_CHAIN 64
#define LIMIT_TAIL_CALL_STEPS 4096	// for one pair of frames
#define LIMIT_TAIL_CALL_CODE (16 * MIB) // decoded for one core

struct function {
	struct tail_exits exits;

	uint64_t search; // the last that came here, to which the rest belongs
	enum {
		FUNCTION_OPEN,
		FUNCTION_LEADS_THERE,
		FUNCTION_LEADS_ELSEWHERE
	} state;
	bool is_in_cycle;
};

// The addresses after the jumps, innermost first.
struct chain {
	size_t count;
	uint64_t pcs[];
};

struct prover {
	struct process *process;
	struct arena arena;
	struct map chains;		  // by return address and the callee's address
	struct map by_entry;		  // functions
	VEC(struct function *) functions; // to free them
	uint64_t code_budget;

	// The current search.
	uint64_t search;
	uint64_t goal; // an address in the callee
	struct range goal_code;
	unsigned steps;
	VEC(uint64_t) path;
};

enum paths {
	PATHS_NONE,
	PATHS_ONE,
	PATHS_UNSURE, // several, or some that cannot be followed
};

static void prover_deinit(struct prover *prover)
{
	vec_for_each(function, &prover->functions)
		tail_exits_deinit(&(*function)->exits);
	vec_deinit(&prover->functions);
	vec_deinit(&prover->path);
	map_deinit(&prover->by_entry);
	map_deinit(&prover->chains);
	arena_deinit(&prover->arena);
}

static struct function *function_at(struct prover *prover, uint64_t entry)
{
	void **known = map_slot_number(&prover->by_entry, entry);

	if (!*known) {
		struct function *function = ARENA_NEW(&prover->arena, struct function);

		tail_exits_read(prover->process, entry, &prover->code_budget, &function->exits);
		vec_push(&prover->functions, function);
		*known = function;
	}
	return *known;
}

// The function, or the part of one, that holds `addr`, without DWARF. Empty if unknown.
static struct range code_around(struct process *process, uint64_t addr)
{
	struct placement placement;
	struct symbol symbol;
	struct range range;

	if (process_place(process, addr, &placement) &&
	    image_table_entry_at(placement.image, addr - placement.bias, &range))
		return (struct range){ range.start + placement.bias, range.end + placement.bias };
	return process_symbol_at(process, addr, &symbol) ? symbol.range : (struct range){ 0 };
}

static void start_search(struct prover *prover, uint64_t goal)
{
	prover->search++;
	prover->goal = goal;
	prover->goal_code = code_around(prover->process, goal);
	prover->steps = 0;
	prover->path.count = 0;
}

// DWARF is needed only for a callee that is in its cold part.
static bool is_goal(struct prover *prover, uint64_t entry)
{
	return range_holds(prover->goal_code, entry) ||
	       tail_exits_hold(&function_at(prover, entry)->exits, prover->goal);
}

static enum paths paths_through(struct prover *prover, struct function *function, unsigned depth);

static enum paths paths_from(struct prover *prover, uint64_t entry, unsigned depth)
{
	if (++prover->steps > LIMIT_TAIL_CALL_STEPS || depth > LIMIT_TAIL_CALL_CHAIN)
		return PATHS_UNSURE;
	if (is_goal(prover, entry))
		return PATHS_ONE;

	struct function *function = function_at(prover, entry);

	if (function->search != prover->search)
		return paths_through(prover, function, depth);
	function->is_in_cycle |= function->state == FUNCTION_OPEN;
	return function->state == FUNCTION_LEADS_THERE ? PATHS_UNSURE : PATHS_NONE;
}

// Adds the one path, if that is the outcome, to the prover's.
static enum paths paths_through(struct prover *prover, struct function *function, unsigned depth)
{
	enum paths found = PATHS_NONE;

	if (!function->exits.is_complete)
		return PATHS_UNSURE;
	function->search = prover->search;
	function->state = FUNCTION_OPEN;
	function->is_in_cycle = false;
	vec_for_each(jump, &function->exits.jumps) {
		enum paths paths = paths_from(prover, jump->target, depth + 1);

		if (paths == PATHS_NONE)
			continue;
		if (paths == PATHS_UNSURE || found == PATHS_ONE)
			return PATHS_UNSURE;
		found = PATHS_ONE;
		vec_push(&prover->path, jump->pc);
	}
	function->state = found == PATHS_ONE ? FUNCTION_LEADS_THERE : FUNCTION_LEADS_ELSEWHERE;
	return found == PATHS_ONE && function->is_in_cycle ? PATHS_UNSURE : found;
}

// Whether the callee is seen to jump back into the path, which may then have been taken many times.
static bool callee_rejoins_path(struct prover *prover)
{
	vec_for_each(jump, &function_at(prover, prover->goal)->exits.jumps) {
		const struct function *next = map_get_number(&prover->by_entry, jump->target);

		if (next && next->search == prover->search && next->state == FUNCTION_LEADS_THERE)
			return true;
	}
	return false;
}

// Whether a frame's caller is sure to be the next one, and to have called.
static bool is_followed_by_caller(const struct frame *frame)
{
	const struct frame *caller = frame + 1;

	return !frame->is_trampoline && !caller->is_trampoline && !caller->is_exact &&
	       !caller->follows_gap && !caller->is_tail_call &&
	       caller->trust <= TRUST_CODE_ANALYSIS;
}

// Leaves the path empty unless it is proved.
static void prove_path(struct prover *prover, uint64_t return_addr, uint64_t callee_addr)
{
	uint64_t entry;

	prover->path.count = 0;
	if (!branch_target_of_call(prover->process, return_addr, &entry))
		return;
	start_search(prover, callee_addr);
	if (paths_from(prover, entry, 0) != PATHS_ONE ||
	    (prover->path.count && callee_rejoins_path(prover)))
		prover->path.count = 0;
}

static const struct chain *chain_above(struct prover *prover, const struct frame *frame)
{
	const uint64_t key[] = { frame[1].pc, frame_addr(frame) };
	void **known = map_slot(&prover->chains, key, sizeof(key));

	if (!*known) {
		prove_path(prover, key[0], key[1]);

		size_t count = prover->path.count;
		struct chain *chain =
			arena_alloc(&prover->arena, 1, sizeof(*chain) + count * sizeof(uint64_t));

		vec_for_each(pc, &prover->path)
			chain->pcs[chain->count++] = *pc;
		*known = chain;
	}
	return *known;
}

static void insert_into(struct prover *prover, struct stack *stack)
{
	const struct frame *frames = stack->frames.items;
	typeof(stack->frames) all = { 0 };
	size_t copied = 0;

	for (size_t i = 0; i + 1 < stack->frames.count; i++) {
		const struct chain *chain =
			is_followed_by_caller(&frames[i]) ? chain_above(prover, &frames[i]) : NULL;

		if (!chain || !chain->count || all.count > LIMIT_FRAMES_PER_THREAD)
			continue;
		while (copied <= i)
			vec_push(&all, frames[copied++]);
		for (size_t k = 0; k < chain->count; k++)
			vec_push(&all, (struct frame){ .pc = chain->pcs[k],
						       .sp = frames[i + 1].sp,
						       .trust = frames[i + 1].trust,
						       .is_tail_call = true });
	}
	if (!copied)
		return;
	while (copied < stack->frames.count)
		vec_push(&all, frames[copied++]);
	vec_deinit(&stack->frames);
	stack->frames = all;
}

void tail_calls_insert(struct process *process, struct stack *stacks, size_t count)
{
	struct prover prover = { .process = process, .code_budget = LIMIT_TAIL_CALL_CODE };

	for (size_t i = 0; i < count; i++)
		insert_into(&prover, &stacks[i]);
	prover_deinit(&prover);
}

bool tail_calls_are_excluded(struct process *process, const struct frame *frame)
{
	CLEANUP(prover_deinit)
	struct prover prover = { .process = process, .code_budget = LIMIT_TAIL_CALL_CODE };
	uint64_t entry;

	if (!is_followed_by_caller(frame) || !branch_target_of_call(process, frame[1].pc, &entry))
		return false;
	start_search(&prover, frame_addr(frame));
	// The function may have left, and been jumped to again.
	return is_goal(&prover, entry) &&
	       paths_through(&prover, function_at(&prover, entry), 0) == PATHS_NONE;
}
