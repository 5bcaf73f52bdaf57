#include "cli/watch/follow.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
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

#define CURSOR_FILE "cursor"

struct follower {
	const struct recorder *recorder;
	int state;
	char *cursor; // of the last entry that is done; NULL if none is
	unsigned retry_seconds;
	time_t pruned;
};

static char *load_cursor(int state)
{
	AUTO_CLOSE int fd = openat(state, CURSOR_FILE, O_RDONLY | O_CLOEXEC);
	char text[LIMIT_CURSOR_LENGTH];
	ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof(text));

	return size > 0 ? must_allocate(strndup(text, (size_t)size)) : NULL;
}

// A cursor that is not saved only costs time: entries that have their report are passed over.
static void advance(struct follower *follower, const char *cursor)
{
	struct bytes text = { (const uint8_t *)cursor, strlen(cursor) };

	free(follower->cursor);
	follower->cursor = must_allocate(strdup(cursor));
	if (!durable_stage(follower->state, text) || !durable_commit(follower->state, CURSOR_FILE))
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

static int record_and_prune(const struct recorder *recorder, const char *cursor, bool with_core)
{
	struct error error;
	bool done = !cursor || record_entry(recorder, cursor, with_core, &error);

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
		_exit(getppid() == parent ? record_and_prune(follower->recorder, cursor, with_core)
					  : EX_TEMPFAIL);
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

static void step(struct follower *follower)
{
	const struct recorder *recorder = follower->recorder;
	AUTO_CLOSE int wakeup = wakeup_open();
	AUTO_FREE char *next = NULL;
	struct error error;

	switch (journal_next_dump(&recorder->sd, follower->cursor, recorder->limits.age, &next,
				  &error)) {
	case JOURNAL_FOUND:
		if (record(follower, next)) {
			advance(follower, next);
			follower->retry_seconds = 0;
		} else {
			back_off(follower);
		}
		break;
	case JOURNAL_ABSENT:
		if (llabs(time(NULL) - follower->pruned) > LIMIT_SECONDS_BETWEEN_PRUNES)
			run_recorder(follower, NULL, false);
		wakeup_wait(wakeup);
		break;
	case JOURNAL_FAILED:
		message("%s; will try again", error.message);
		back_off(follower);
		break;
	}
}

void follow_journal(const struct recorder *recorder, int state)
{
	struct follower follower = { recorder, state, .cursor = load_cursor(state) };

	for (;;)
		step(&follower);
}
