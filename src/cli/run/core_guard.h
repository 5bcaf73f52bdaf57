// Where every core has the same name, a crash replaces the last core in its folder. This watches
// the folders below the working one, and opens each core as soon as it is written.
#pragma once

#include "cli/run/core_search.h"

// A guard whose `events` is -1 does nothing.
struct core_guard {
	int events; // to poll
	struct core_search *search;
	struct map folders; // paths, by watch descriptor
	size_t folder_count;
	struct arena arena;
};

// What it opens is added to `search`.
void core_guard_init(struct core_guard *guard, struct core_search *search);
void core_guard_deinit(struct core_guard *guard);

// Call when `events` can be read.
void core_guard_read_events(struct core_guard *guard);
