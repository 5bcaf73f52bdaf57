// Finds systemd-coredump's entries in the journal, and writes corewalk's own.
#pragma once

#include "cli/watch/libsystemd.h"

// An open journal, at one entry. It maps other users' secrets, so close it before a fork.
struct journal {
	const struct libsystemd *sd;
	sd_journal *handle;
};

enum journal_result {
	JOURNAL_FOUND,
	JOURNAL_ABSENT,
	JOURNAL_FAILED,
};

// The cursor of the first core-dump entry after `cursor`; the caller frees it. If `cursor` is NULL
// or has left the journal, the search starts `max_age` seconds ago.
enum journal_result journal_next_dump(const struct libsystemd *sd, const char *cursor,
				      uint64_t max_age, char **ret, struct error *error);

// The caller deinits `journal`, whatever the result.
enum journal_result journal_init_at(struct journal *journal, const struct libsystemd *sd,
				    const char *cursor, struct error *error);
void journal_deinit(struct journal *journal);

// A value of the current entry, valid until the next call; no bytes if there is no such field.
struct bytes journal_field(const struct journal *journal, const char *name);

struct journal_value {
	const char *name;
	const char *text; // NULL leaves the field out
};

// Logs that a crash has its report.
bool journal_announce(const struct libsystemd *sd, const char *crash_id,
		      const struct journal_value *values, size_t count, struct error *error);
bool journal_has_announced(const struct libsystemd *sd, const char *crash_id);
