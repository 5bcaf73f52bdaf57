// Many reports, grouped by fingerprint. Only one report of each group is kept, and the result does
// not depend on the order in which reports come, nor on how they were split between runs.
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "report/report.h"

struct group {
	const char *fingerprint; // NULL for the group of reports that have none
	uint64_t count;		 // crashes, which can be more than cores
	bool is_new;		 // not in the baseline, or there is no baseline
	VEC(const char *) cores;
	struct report *example; // the one whose core's path sorts first
};

// An input that could not be analysed.
struct failure {
	const char *path, *message;
};

// The crashes that an earlier run saw. A zeroed struct has none.
struct baseline {
	struct map fingerprints; // of both kinds
	int signature_version;	 // the highest that it states, or 0
};

// A zeroed struct is empty. It copies the text that it is given.
struct groups {
	VEC(struct group *) all;
	VEC(struct failure) failures;
	uint64_t crash_count;
	size_t new_count; // set by groups_finish()
	bool has_baseline;

	struct map by_fingerprint;
	struct arena arena;
};

void baseline_deinit(struct baseline *baseline);
void baseline_add(struct baseline *baseline, const char *fingerprint);

void groups_deinit(struct groups *groups);

// Counts a report, and takes it.
void groups_add_report(struct groups *groups, struct report *report);

// Counts one core without its report, unless that report could be its group's example: then it
// returns false, and the caller passes the report to groups_add_report() instead.
bool groups_add_repeat(struct groups *groups, const char *fingerprint, const char *core_path);

// Adds a group of an earlier run, and takes its example.
void groups_merge(struct groups *groups, struct report *example, uint64_t count,
		  const char *const *cores, size_t core_count);

void groups_add_failure(struct groups *groups, const char *path, const char *message);

// Sorts groups, largest first, and cores and failures by path, and marks the groups that are new.
// `baseline` may be NULL.
void groups_finish(struct groups *groups, const struct baseline *baseline);
