// One journal entry, from its core to a stored report and a line in the journal.
#pragma once

#include "cli/watch/account.h"
#include "cli/watch/archive.h"
#include "cli/watch/journal.h"

struct recorder {
	struct libsystemd sd;
	struct identity dedicated_user;
	int folder; // of the reports
	const char *folder_path;
	struct archive_limits limits;
	unsigned seconds; // the worker's limits; 0 is the default
	uint64_t memory;
};

// True once the place's entry needs nothing more: it has a report, even one that only says why its
// core could not be read, or it is not genuine. On false, as with a full disk, try again later.
bool record_entry(const struct recorder *recorder, const struct journal_place *place,
		  bool with_core, struct error *error);
