// Entries that await their reports. One user's are recorded in order, and beside those of other
// users, so that nobody's slow core holds up the rest.
#pragma once

#include <sys/types.h>

#include "cli/watch/journal.h"

// A zeroed queue, with its two functions set, is empty.
struct queue {
	// Runs in a process of its own. False if the entry must be tried again later.
	bool (*record)(void *context, const struct journal_place *entry, bool with_core);
	// Says that the boot's entries are done, up to and including this one.
	void (*advance)(void *context, const struct journal_place *entry);
	void *context;

	VEC(struct task) tasks; // in the order they were added
};

// Copies the place. Add each boot's entries in order. Waits while the queue is full.
void queue_add(struct queue *queue, const struct journal_place *entry, uid_t uid);

// Does what can be done, after waiting up to a second for a recorder to end.
void queue_work(struct queue *queue);
