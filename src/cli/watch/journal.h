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

#define BOOT_ID_LENGTH 32

// Each boot is followed by itself. Between boots the journal's order can depend on the clock, so
// once that is set back, one cursor for all would skip entries or go round in a circle.
struct journal_place {
	char boot_id[BOOT_ID_LENGTH + 1];
	uint64_t since;	    // where to start without a cursor, in seconds since 1970
	const char *cursor; // of the last entry that is done, or NULL
};

struct boots {
	VEC(struct journal_place) places;
};

// Appends the start of each boot that the journal holds, in no order.
bool journal_list_boots(const struct libsystemd *sd, struct boots *boots, struct error *error);

// The cursor of the boot's first core-dump entry after `place`. The caller frees it.
enum journal_result journal_next_dump(const struct libsystemd *sd,
				      const struct journal_place *place, char **ret,
				      struct error *error);

// At the entry of the place's cursor, or else at the next: that is the same entry if a flush to
// disk has changed its cursor. The caller deinits `journal`, whatever the result.
enum journal_result journal_init_at(struct journal *journal, const struct libsystemd *sd,
				    const struct journal_place *place, struct error *error);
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
