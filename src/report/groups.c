#include "report/groups.h"

#include <string.h>

// NULL sorts last.
static int compare_text(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : COMPARE(!a, !b);
}

void baseline_deinit(struct baseline *baseline)
{
	map_deinit(&baseline->fingerprints);
}

void baseline_add(struct baseline *baseline, const char *fingerprint)
{
	*map_slot(&baseline->fingerprints, fingerprint, strlen(fingerprint)) = baseline;
}

static bool baseline_has(const struct baseline *baseline, const char *fingerprint)
{
	return baseline && fingerprint &&
	       map_get(&baseline->fingerprints, fingerprint, strlen(fingerprint));
}

void groups_deinit(struct groups *groups)
{
	vec_for_each(group, &groups->all) {
		vec_deinit(&(*group)->cores);
		report_close((*group)->example);
	}
	vec_deinit(&groups->all);
	vec_deinit(&groups->failures);
	map_deinit(&groups->by_fingerprint);
	arena_deinit(&groups->arena);
}

static struct group **group_slot(struct groups *groups, const char *fingerprint)
{
	const char *key = fingerprint ? fingerprint : "";

	return (struct group **)map_slot(&groups->by_fingerprint, key, strlen(key));
}

static void group_count(struct groups *groups, struct group *group, uint64_t count,
			const char *const *cores, size_t core_count)
{
	// A stored report can claim any count, and JSON's integers are signed.
	group->count = MIN(group->count + count, INT64_MAX);
	groups->crash_count = MIN(groups->crash_count + count, INT64_MAX);
	for (size_t i = 0; i < core_count; i++)
		if (cores[i])
			vec_push(&group->cores, arena_strdup(&groups->arena, cores[i]));
}

// A report with a stack comes first. Shards on different machines can use the same path.
static int compare_examples(const struct report *a, const struct report *b)
{
	if (!a->thread_count != !b->thread_count)
		return a->thread_count ? -1 : 1;

	int by_path = compare_text(a->core_path, b->core_path);

	if (by_path)
		return by_path;
	if (a->modified != b->modified)
		return COMPARE(a->modified, b->modified);
	return COMPARE(a->pid, b->pid);
}

void groups_merge(struct groups *groups, struct report *example, uint64_t count,
		  const char *const *cores, size_t core_count)
{
	struct group **slot = group_slot(groups, example->crash.fingerprint);

	if (!*slot) {
		*slot = ARENA_NEW(&groups->arena, struct group);
		(*slot)->fingerprint = arena_strdup(&groups->arena, example->crash.fingerprint);
		vec_push(&groups->all, *slot);
	}

	struct group *group = *slot;

	group_count(groups, group, count, cores, core_count);
	if (group->example && compare_examples(group->example, example) <= 0) {
		report_close(example);
		return;
	}
	report_close(group->example);
	group->example = example;
}

void groups_add_report(struct groups *groups, struct report *report)
{
	uint64_t count = report->system ? MAX(report->system->occurrences, 1) : 1;

	groups_merge(groups, report, count, &report->core_path, 1);
}

bool groups_add_repeat(struct groups *groups, const char *fingerprint, const char *core_path)
{
	struct group *group = *group_slot(groups, fingerprint);

	if (!group || !group->example->thread_count ||
	    compare_text(core_path, group->example->core_path) <= 0)
		return false;
	group_count(groups, group, 1, &core_path, 1);
	return true;
}

void groups_add_failure(struct groups *groups, const char *path, const char *message)
{
	vec_push(&groups->failures, (struct failure){ arena_strdup(&groups->arena, path),
						      arena_strdup(&groups->arena, message) });
}

static int compare_groups(const void *left, const void *right)
{
	const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;

	if (a->count != b->count)
		return COMPARE(b->count, a->count);
	return compare_text(a->fingerprint, b->fingerprint);
}

static int compare_failures(const void *left, const void *right)
{
	const struct failure *a = left, *b = right;
	int by_path = compare_text(a->path, b->path);

	return by_path ? by_path : compare_text(a->message, b->message);
}

#define SORT(vec, compare) \
	((vec).count ? qsort((vec).items, (vec).count, sizeof(*(vec).items), compare) : (void)0)

void groups_finish(struct groups *groups, const struct baseline *baseline)
{
	SORT(groups->all, compare_groups);
	SORT(groups->failures, compare_failures);
	groups->has_baseline = baseline != NULL;
	groups->new_count = 0;
	vec_for_each(entry, &groups->all) {
		struct group *group = *entry;

		SORT(group->cores, compare_strings);
		group->is_new = !baseline_has(baseline, group->fingerprint) &&
				!baseline_has(baseline, group->example->crash.source_fingerprint);
		groups->new_count += group->is_new;
	}
}
