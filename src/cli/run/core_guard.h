// Where every core has the same name, a crash replaces the last core in its folder. This watches
// the folders where cores are likely, and opens each as soon as the kernel creates it.
#pragma once

#include "cli/run/core_search.h"

// A guard whose `events` is -1 does nothing.
struct core_guard {
	int events; // to poll
	struct core_search *search;
	const char *root;
	size_t created;	    // cores below the root, whether or not they were opened in time
	struct map folders; // paths, by watch descriptor
	size_t folder_count;
	struct arena arena;
};

// Watches `root` and the folders below it. What it opens is added to `search`.
void core_guard_init(struct core_guard *guard, struct core_search *search, const char *root);
void core_guard_deinit(struct core_guard *guard);

// Also watches `folder`, and the folders that are made in it from now on.
void core_guard_add(struct core_guard *guard, const char *folder);

// Call when `events` can be read.
void core_guard_read_events(struct core_guard *guard);
