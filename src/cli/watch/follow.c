#include "cli/watch/follow.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#include "cli/message.h"
#include "cli/watch/durable.h"
#include "cli/watch/entry.h"
#include "cli/watch/queue.h"
#include "cli/watch/wakeup.h"
#include "cli/workers/channel.h"

#define MAX_UNREADABLE_JOURNAL_SECONDS 10 // the complaint itself would end the sleep
#define MAX_SECONDS_BETWEEN_PRUNES 3600
#define MAX_CURSOR_LENGTH 512 // systemd's are about 130 bytes

#define BOOT_ID_FILE "/proc/sys/kernel/random/boot_id"

struct follower {
	const struct recorder *recorder;
	int cursors;
	struct queue queue;
	struct journal_place place;	// of the last entry that was queued
	char cursor[MAX_CURSOR_LENGTH]; // what `place` points to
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
static void save_place(void *context, const struct journal_place *place)
{
	const struct follower *follower = context;
	struct bytes text = { (const uint8_t *)place->cursor, strlen(place->cursor) };

	if (!durable_stage(follower->cursors, text) ||
	    !durable_commit(follower->cursors, place->boot_id))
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

// The listing can be large, and would stay in the heap of the idle service.
static void prune_in_child(const struct recorder *recorder)
{
	pid_t child = fork();

	if (child == 0) {
		prune(recorder);
		_exit(0);
	}
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}

static bool record_and_prune(void *context, const struct journal_place *place, bool with_core)
{
	const struct follower *follower = context;
	struct error error;
	bool done = record_entry(follower->recorder, place, with_core, &error);

	if (!done)
		message("%s; will try again", error.message);
	prune(follower->recorder);
	return done;
}

static uid_t read_crashed_user(const struct libsystemd *sd, const struct journal_place *place)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	CLEANUP(journal_deinit) struct journal journal;
	struct error error;

	if (journal_init_at(&journal, sd, place, &error) != JOURNAL_FOUND)
		return NO_UID;

	struct entry entry = entry_read(&journal, &arena);

	return entry.origin == ORIGIN_FORGED ? NO_UID : entry.uid;
}

// Looking for one field unpacks others, such as the environment. A child does it, since every later
// worker would inherit this process's heap.
static uid_t crashed_user(const struct libsystemd *sd, const struct journal_place *place)
{
	AUTO_CLOSE int channel = -1;
	pid_t child = channel_fork(&channel);
	uid_t uid;

	if (child < 0)
		return NO_UID;
	if (child == 0) {
		uid = read_crashed_user(sd, place);
		channel_send(channel, &uid, sizeof(uid), NULL, 0);
		_exit(0);
	}
	if (!channel_receive(channel, &uid, sizeof(uid), NULL, 0))
		uid = NO_UID;
	TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	return uid;
}

// Queues the boot's entries until none is left. False if the journal cannot be read.
static bool catch_up(struct follower *follower)
{
	const struct libsystemd *sd = &follower->recorder->sd;

	for (;;) {
		AUTO_FREE char *next = NULL;
		struct error error;
		enum journal_result result = journal_next_dump(sd, &follower->place, &next, &error);

		if (result == JOURNAL_FAILED)
			message("%s", error.message);
		if (result != JOURNAL_FOUND)
			return result == JOURNAL_ABSENT;
		snprintf(follower->cursor, sizeof(follower->cursor), "%s", next);
		follower->place.cursor = follower->cursor;
		queue_add(&follower->queue, &follower->place, crashed_user(sd, &follower->place));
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
	struct follower follower = {
		.recorder = recorder,
		.cursors = cursors,
		.queue = { .record = record_and_prune,
			   .advance = save_place,
			   .context = &follower },
	};
	struct journal_place current;
	time_t pruned = 0;

	if (!find_current_boot(&current, error) ||
	    !catch_up_on_other_boots(&follower, &current, error))
		return;
	enter_boot(&follower, &current);
	for (;;) {
		AUTO_CLOSE int wakeup = wakeup_open();

		if (!catch_up(&follower))
			sleep(MAX_UNREADABLE_JOURNAL_SECONDS);
		if (llabs(time(NULL) - pruned) > MAX_SECONDS_BETWEEN_PRUNES) {
			prune_in_child(recorder);
			pruned = time(NULL);
		}
		if (follower.queue.tasks.count)
			queue_work(&follower.queue);
		else
			wakeup_wait(wakeup);
	}
}
