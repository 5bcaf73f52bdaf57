// The folder of reports. A file's name, CRASH_ID.UID.FINGERPRINT.OCCURRENCES.json, says all that
// counting and bounding need, so root reads no report and there is no index to fall out of step.
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct archive_limits {
	uint64_t age;	  // seconds
	uint64_t size;	  // bytes on disk, not counting the newest report
	uint64_t repeats; // reports kept of one user's crashes with one fingerprint
};

struct report_key {
	const char *crash_id; // hex digits and dashes
	uid_t uid;
	const char *fingerprint; // hex digits
};

struct archive_file {
	const char *name;
	struct report_key key;
	uint64_t occurrences;
	uint64_t size;
	struct timespec modified;
};

// The folder as it was when it was listed. List it anew after each change.
struct archive {
	int folder; // the caller's
	struct archive_limits limits;
	VEC(struct archive_file) files; // oldest first; other files in the folder are left alone
	struct arena arena;
};

// The caller deinits `archive`, even on error.
bool archive_init(struct archive *archive, int folder, struct archive_limits limits,
		  struct error *error);
void archive_deinit(struct archive *archive);

// How many crashes the report with this key will stand for.
uint64_t archive_occurrences(const struct archive *archive, const struct report_key *key);

// Stores a report, privately and atomically, and returns its name, which the archive owns; NULL on
// error. A crash counts once, however often this is repeated and wherever it was interrupted.
const char *archive_add(struct archive *archive, const struct report_key *key, struct bytes json,
			struct error *error);

// Deletes what is past the limits of age and size. `now` is in seconds since 1970.
void archive_prune(const struct archive *archive, int64_t now);
