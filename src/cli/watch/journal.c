#include "cli/watch/journal.h"

#include <stdio.h>
#include <string.h>

// How long journald may take to store an announcement.
#define MAX_ANNOUNCEMENT_POLLS 9 // of 4, 8, 16... ms: two seconds in all

#define DUMP_MESSAGE "MESSAGE_ID=fc2e22bc6ee647b6b90729ab34a250b1"
#define REPORT_MESSAGE "MESSAGE_ID=5b0c6f1e8a7d4c39b2e4d1a96f03c875"
#define BOOT_FIELD "_BOOT_ID"
#define CRASH_ID_FIELD "COREWALK_CRASH_ID"

// The static functions return what libsystemd does: a negative errno, 0 for no, else yes.
static enum journal_result result_of(int code, struct error *error)
{
	if (code < 0) {
		error_set(error, "cannot read the journal: %s", strerror(-code));
		return JOURNAL_FAILED;
	}
	return code ? JOURNAL_FOUND : JOURNAL_ABSENT;
}

// Shows only the entries that have all of `matches`, which ends in NULL.
static int open_matching(struct journal *journal, const char *const *matches)
{
	int code = journal->sd->open(&journal->handle, SD_JOURNAL_LOCAL_ONLY);

	for (; code >= 0 && *matches; matches++)
		code = journal->sd->add_match(journal->handle, *matches, 0);
	// Else a field is cut at 64 KiB, and one of them can be a whole core.
	return code < 0 ? code : journal->sd->set_data_threshold(journal->handle, 0);
}

bool journal_list_boots(const struct libsystemd *sd, struct boots *boots, struct error *error)
{
	CLEANUP(journal_deinit) struct journal journal = { .sd = sd };
	int code = open_matching(&journal, (const char *[]){ NULL });
	const void *data;
	size_t size;

	if (code >= 0)
		code = sd->query_unique(journal.handle, BOOT_FIELD);
	if (result_of(code, error) == JOURNAL_FAILED)
		return false;
	// A damaged file must not keep the current boot from being followed.
	while (sd->enumerate_unique(journal.handle, &data, &size) > 0) {
		struct journal_place place = { 0 };

		if (size != strlen(BOOT_FIELD "=") + BOOT_ID_LENGTH)
			continue;
		memcpy(place.boot_id, (const char *)data + size - BOOT_ID_LENGTH, BOOT_ID_LENGTH);
		vec_push(&boots->places, place);
	}
	return true;
}

// Moves to the first entry at or after `place`.
static int open_at(struct journal *journal, const struct journal_place *place)
{
	const struct libsystemd *sd = journal->sd;
	char boot[sizeof(BOOT_FIELD "=") + BOOT_ID_LENGTH];

	snprintf(boot, sizeof(boot), BOOT_FIELD "=%s", place->boot_id);

	int code = open_matching(journal, (const char *[]){ DUMP_MESSAGE, boot, NULL });

	if (code < 0)
		return code;

	bool has_cursor = place->cursor && sd->seek_cursor(journal->handle, place->cursor) >= 0;

	if (!has_cursor && place->since)
		code = sd->seek_realtime_usec(journal->handle, place->since * 1000000);
	return code < 0 ? code : sd->next(journal->handle);
}

// The cursor's own entry can have been vacuumed.
static bool is_at_cursor(const struct journal *journal, const struct journal_place *place)
{
	return place->cursor && journal->sd->test_cursor(journal->handle, place->cursor) > 0;
}

static int look(const struct libsystemd *sd, const struct journal_place *place, char **ret)
{
	CLEANUP(journal_deinit) struct journal journal = { .sd = sd };
	int code = open_at(&journal, place);

	if (code > 0 && is_at_cursor(&journal, place))
		code = sd->next(journal.handle);
	if (code <= 0)
		return code;
	code = sd->get_cursor(journal.handle, ret);
	return code < 0 ? code : 1;
}

enum journal_result journal_next_dump(const struct libsystemd *sd,
				      const struct journal_place *place, char **ret,
				      struct error *error)
{
	AUTO_FREE char *first_seen = NULL;
	int code = look(sd, place, &first_seen);

	// Each user has a file, and files are read in turn, so during a burst one look can see an
	// entry but not the one before it. The next look sees all that is older.
	if (code > 0)
		code = look(sd, place, ret);
	return result_of(code, error);
}

enum journal_result journal_init_at(struct journal *journal, const struct libsystemd *sd,
				    const struct journal_place *place, struct error *error)
{
	*journal = (struct journal){ .sd = sd };

	int code = open_at(journal, place);

	// A file that is rotated just as the folder is listed can be missed.
	if (code <= 0 || !is_at_cursor(journal, place)) {
		journal_deinit(journal);
		code = open_at(journal, place);
	}
	return result_of(code, error);
}

void journal_deinit(struct journal *journal)
{
	journal->sd->close(journal->handle);
	journal->handle = NULL;
}

struct bytes journal_field(const struct journal *journal, const char *name)
{
	const void *data;
	size_t size;

	if (journal->sd->get_data(journal->handle, name, &data, &size) < 0)
		return (struct bytes){ 0 };
	return bytes_slice((struct bytes){ data, size }, strlen(name) + 1, size);
}

bool journal_has_announced(const struct libsystemd *sd, const char *crash_id)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	CLEANUP(journal_deinit) struct journal journal = { .sd = sd };
	// Anyone can log the first two, but only journald sets _UID.
	const char *matches[] = { REPORT_MESSAGE,
				  arena_printf(&arena, CRASH_ID_FIELD "=%s", crash_id), "_UID=0",
				  NULL };

	return open_matching(&journal, matches) >= 0 && sd->next(journal.handle) > 0;
}

static struct iovec vector_of(char *text)
{
	return (struct iovec){ text, strlen(text) };
}

bool journal_announce(const struct libsystemd *sd, const char *crash_id,
		      const struct journal_value *values, size_t count, struct error *error)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	struct iovec *fields = ARENA_ARRAY(&arena, struct iovec, count + 2);
	int used = 0;

	fields[used++] = vector_of(arena_strdup(&arena, REPORT_MESSAGE));
	fields[used++] = vector_of(arena_printf(&arena, CRASH_ID_FIELD "=%s", crash_id));
	for (const struct journal_value *value = values; value < values + count; value++) {
		if (value->text)
			fields[used++] =
				vector_of(arena_printf(&arena, "%s=%s", value->name, value->text));
	}

	int code = sd->sendv(fields, used);

	if (code < 0)
		return error_set(error, "cannot write to the journal: %s", strerror(-code));
	// journald finds a sender's unit in /proc. If this process ended first, `journalctl -u`
	// would not show the entry.
	for (unsigned poll = 0; poll < MAX_ANNOUNCEMENT_POLLS; poll++) {
		usleep(4000U << poll);
		if (journal_has_announced(sd, crash_id))
			break;
	}
	return true;
}
