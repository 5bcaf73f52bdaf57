#include "unwind/analysis/analysis.h"

#include "unwind/analysis/entries.h"

// In a key, in place of an entry.
enum {
	VIEW_FORWARD,
	VIEW_SYMBOL,
	VIEW_PROLOGUE,
};

#define MOST_PROLOGUES 16

struct analysis {
	struct searcher searcher;
	struct map findings;
	struct arena arena;
};

struct analysis *analysis_open(struct process *process, bool uses_symbols)
{
	struct analysis *analysis = NEW(struct analysis);

	searcher_init(&analysis->searcher, process, uses_symbols);
	return analysis;
}

void analysis_close(struct analysis *analysis)
{
	if (!analysis)
		return;
	searcher_deinit(&analysis->searcher);
	map_deinit(&analysis->findings);
	arena_deinit(&analysis->arena);
	free(analysis);
}

// True if the finding is new, and so still empty.
static bool claim(struct analysis *analysis, uint64_t view, struct point point,
		  struct finding **ret)
{
	const uint64_t key[] = { view, point_code(point), point.is_exact };
	void **slot = map_slot(&analysis->findings, key, sizeof(key));
	bool is_new = !*slot;

	if (is_new)
		*slot = ARENA_NEW(&analysis->arena, struct finding);
	*ret = *slot;
	return is_new;
}

const struct finding *analysis_forward(struct analysis *analysis, struct point point)
{
	struct finding *finding;

	if (!claim(analysis, VIEW_FORWARD, point, &finding))
		return finding;

	CLEANUP(path_deinit) struct path path;

	search_to_return(&analysis->searcher, point, &path);
	finding->reach = path.reach;
	finding->is_doubtful = path.is_doubtful;
	if (path.reach == REACH_FOUND &&
	    (finding->rules[0] = derive_from_return(&path, &analysis->arena)))
		finding->count = 1;
	return finding;
}

// Where the point is known to lie in the function, a nearby call's state will do as a guess.
static void find_from_entry(struct analysis *analysis, uint64_t entry, struct point point,
			    bool is_inside, struct finding *finding)
{
	CLEANUP(path_deinit) struct path path;

	search_to_point(&analysis->searcher, entry, point, &path);
	finding->reach = path.reach;
	finding->is_doubtful = path.is_doubtful || path.reach != REACH_FOUND;
	if (path.reach == REACH_FOUND || (is_inside && path.has_nearby))
		finding->count = derive_from_entry(&path, point, &analysis->arena, finding->rules);
}

const struct finding *analysis_from_entry(struct analysis *analysis, uint64_t entry,
					  struct point point)
{
	static const struct finding nowhere = { .reach = REACH_NEVER };
	struct finding *finding;

	if (entry <= VIEW_PROLOGUE)
		return &nowhere;
	point = point_split(analysis->searcher.process->arch, point);
	if (claim(analysis, entry, point, &finding))
		find_from_entry(analysis, entry, point, false, finding);
	return finding;
}

uint64_t analysis_entry(struct analysis *analysis, struct point point)
{
	return entry_from_symbol(&analysis->searcher, point);
}

const struct finding *analysis_from_symbol(struct analysis *analysis, struct point point)
{
	struct finding *finding;

	if (claim(analysis, VIEW_SYMBOL, point, &finding)) {
		uint64_t entry = analysis_entry(analysis, point);

		if (entry)
			find_from_entry(analysis, entry, point, true, finding);
	}
	return finding;
}

struct prologue_hunt {
	struct analysis *analysis;
	struct point point;
	struct finding *best;
	unsigned tries;
};

// Starting in mid-function gives a frame that is too small by the pushed return address, and so
// misaligned, unless it is also too small by an odd number of pushes.
static bool is_aligned_frame(const struct arch *arch, const struct finding *finding,
			     struct point point)
{
	const struct recovery *cfa = &finding->rules[finding->count - 1]->cfa;

	return point.is_exact || cfa->kind != RECOVER_REGISTER_PLUS || cfa->base != arch->sp ||
	       cfa->offset % arch->stack_alignment == 0;
}

static bool try_prologue(void *context, uint64_t entry)
{
	struct prologue_hunt *hunt = context;
	struct finding found = { 0 };

	// The nearest prologue is also the likely owner of a landing pad, which no branch leads to.
	find_from_entry(hunt->analysis, entry, hunt->point, hunt->best->count == 0, &found);

	bool fits = found.count &&
		    is_aligned_frame(hunt->analysis->searcher.process->arch, &found, hunt->point);

	if (fits && (!hunt->best->count || !found.is_doubtful || found.reach > hunt->best->reach))
		*hunt->best = found;
	return (fits && !found.is_doubtful) || ++hunt->tries == MOST_PROLOGUES;
}

const struct finding *analysis_from_prologue(struct analysis *analysis, struct point point)
{
	struct prologue_hunt hunt = { .analysis = analysis, .point = point };

	if (claim(analysis, VIEW_PROLOGUE, point, &hunt.best)) {
		entries_from_prologues(&analysis->searcher, point, try_prologue, &hunt);
		hunt.best->is_doubtful = true;
	}
	return hunt.best;
}
