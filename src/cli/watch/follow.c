#include "cli/watch/follow.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <time.h>

#include "cli/message.h"
#include "cli/watch/durable.h"
#include "cli/watch/journal.h"
#include "cli/watch/wakeup.h"

// Times that an entry may kill its recorder. Then its core is left out, and then the entry.
#define LIMIT_DEATHS 3
#define LIMIT_RETRY_SECONDS 30U
#define LIMIT_SECONDS_BETWEEN_PRUNES 3600
#define LIMIT_CURSOR_LENGTH 512 // systemd's are about 130 bytes

#define BOOT_ID_FILE "/proc/sys/kernel/random/boot_id"

struct follower {
	const struct recorder *recorder;
	int cursors;
	struct journal_place place;
	char cursor[LIMIT_CURSOR_LENGTH]; // what `place` points to
	unsigned retry_seconds;
	time_t pruned;
};

// A file that is missing or empty gives NULL.
static const char *read_text(int folder, const char *name, char *buffer, size_t capacity)
{
	AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, buffer, capacity - 1);

	buffer[MAX(size, 0)] = '\0';
	return size > 0 ? buffer : NULL;
}

static bool find_current_boot(struct journal_place *ret, struct error *error)
{
	char uuid[BOOT_ID_LENGTH * 2];
	size_t length = 0;

	if (!read_text(AT_FDCWD, BOOT_ID_FILE, uuid, sizeof(uuid)))
		return error_set(error, "cannot read " BOOT_ID_FILE ": %m");
	*ret = (struct journal_place){ 0 };
	for (const char *digit = uuid; *digit && length < BOOT_ID_LENGTH; digit++) {
		if (*digit != '-')
			ret->boot_id[length++] = *digit;
	}
	return true;
}

static void enter_boot(struct follower *follower, const struct journal_place *start)
{
	follower->place = *start;
	follower->place.cursor = read_text(follower->cursors, start->boot_id, follower->cursor,
					   sizeof(follower->cursor));
}

// A cursor that is not saved only costs time: entries that have their report are passed over.
static void advance(struct follower *follower, const char *cursor)
{
	struct bytes text = { (const uint8_t *)cursor, strlen(cursor) };

	snprintf(follower->cursor, sizeof(follower->cursor), "%s", cursor);
	follower->place.cursor = follower->cursor;
	follower->retry_seconds = 0;
	if (!durable_stage(follower->cursors, text) ||
	    !durable_commit(follower->cursors, follower->place.boot_id))
		message("cannot save the place in the journal: %m");
}

static void prune(const struct recorder *recorder)
{
	CLEANUP(archive_deinit) struct archive archive;
	struct error error;

	if (archive_init(&archive, recorder->folder, recorder->limits, &error))
		archive_prune(&archive, time(NULL));
	else
		message("%s", error.message);
}

static int record_and_prune(const struct follower *follower, const char *cursor, bool with_core)
{
	const struct recorder *recorder = follower->recorder;
	struct journal_place place = follower->place;
	struct error error;

	place.cursor = cursor;

	bool done = !cursor || record_entry(recorder, &place, with_core, &error);

	if (!done)
		message("%s; will try again", error.message);
	prune(recorder);
	return done ? EX_OK : EX_TEMPFAIL;
}

// Records the entry at `cursor`, if that is not NULL, and prunes. Returns the exit status, or -1
// for a signal. Each entry has a process of its own, so that a worker inherits no memory of another
// user's crash and the idle service stays small.
static int run_recorder(struct follower *follower, const char *cursor, bool with_core)
{
	pid_t parent = getpid();
	pid_t child = fork();
	int status;

	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (getppid() != parent)
			_exit(EX_TEMPFAIL);
		_exit(record_and_prune(follower, cursor, with_core));
	}
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) {
		message("cannot run a process: %m");
		return EX_TEMPFAIL;
	}
	follower->pruned = time(NULL);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

// False if the entry must be tried again later.
static bool record(struct follower *follower, const char *cursor)
{
	for (unsigned deaths = 0; deaths <= LIMIT_DEATHS; deaths++) {
		int status = run_recorder(follower, cursor, deaths < LIMIT_DEATHS);

		if (status == EX_OK || status == EX_TEMPFAIL)
			return status == EX_OK;
		message("the process that was recording a crash died");
	}
	message("gave up on the journal entry %s", cursor);
	return true;
}

static void back_off(struct follower *follower)
{
	follower->retry_seconds = MIN(2 * follower->retry_seconds + 1, LIMIT_RETRY_SECONDS);
	sleep(follower->retry_seconds);
}

// Records the boot's entries until none is left. False if the journal cannot be read.
static bool catch_up(struct follower *follower)
{
	for (;;) {
		AUTO_FREE char *next = NULL;
		struct error error;
		enum journal_result result =
			journal_next_dump(&follower->recorder->sd, &follower->place, &next, &error);

		if (result == JOURNAL_FAILED)
			message("%s", error.message);
		if (result != JOURNAL_FOUND)
			return result == JOURNAL_ABSENT;
		if (record(follower, next))
			advance(follower, next);
		else
			back_off(follower);
	}
}

static void forget_vacuumed_boots(int cursors, const struct boots *boots)
{
	DIR *folder = fdopendir(openat(cursors, ".", O_RDONLY | O_CLOEXEC));

	for (const struct dirent *file; folder && (file = readdir(folder));) {
		bool is_needed = false;

		for (size_t i = 0; i < boots->places.count; i++)
			is_needed |= strcmp(boots->places.items[i].boot_id, file->d_name) == 0;
		if (!is_needed)
			unlinkat(cursors, file->d_name, 0);
	}
	if (folder)
		closedir(folder);
}

static bool catch_up_on_other_boots(struct follower *follower, const struct journal_place *current,
				    struct error *error)
{
	uint64_t now = (uint64_t)time(NULL);
	struct boots boots = { 0 };

	if (!journal_list_boots(&follower->recorder->sd, &boots, error))
		return false;
	vec_for_each(boot, &boots.places) {
		if (strcmp(boot->boot_id, current->boot_id) == 0)
			continue;
		boot->since = now - MIN(now, follower->recorder->limits.age);
		enter_boot(follower, boot);
		catch_up(follower);
	}
	vec_push(&boots.places, *current);
	forget_vacuumed_boots(follower->cursors, &boots);
	vec_deinit(&boots.places);
	return true;
}

void follow_journal(const struct recorder *recorder, int cursors, struct error *error)
{
	struct follower follower = { .recorder = recorder, .cursors = cursors };
	struct journal_place current;

	if (!find_current_boot(&current, error) ||
	    !catch_up_on_other_boots(&follower, &current, error))
		return;
	enter_boot(&follower, &current);
	for (;;) {
		AUTO_CLOSE int wakeup = wakeup_open();

		if (!catch_up(&follower))
			back_off(&follower);
		if (llabs(time(NULL) - follower.pruned) > LIMIT_SECONDS_BETWEEN_PRUNES)
			run_recorder(&follower, NULL, false);
		wakeup_wait(wakeup);
	}
}
