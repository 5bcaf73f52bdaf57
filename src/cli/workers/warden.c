#include "cli/workers/warden.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/limits.h"
#include "cli/folders.h"
#include "cli/workers/channel.h"
#include "cli/workers/download.h"
#include "cli/workers/opener.h"

// For a downloader to remove its partial file. libdebuginfod looks up once a second.
#define MAX_DOWNLOADER_EXIT_MS 3000

bool warden_start(struct warden *warden, const struct worker_settings *settings,
		  const struct map *fatal_debuginfo, struct error *error)
{
	struct board *board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int channel;
	pid_t pid = board == MAP_FAILED ? -1 : channel_fork(&channel);

	if (pid == 0)
		worker_run(settings, channel, board, fatal_debuginfo);
	if (pid < 0) {
		error_set(error, "cannot start a worker: %s", strerror(errno));
		if (board != MAP_FAILED)
			munmap(board, sizeof(*board));
		return false;
	}
	*warden = (struct warden){ settings, pid, .channel = channel, .board = board };
	return true;
}

void warden_assign(struct warden *warden, const struct job_message *job, int core, int rendered)
{
	warden->job_ms = warden->silent_ms = 0;
	if (!channel_send(warden->channel, job, sizeof(*job), (int[]){ core, rendered }, 2))
		kill(warden->pid, SIGKILL);
}

static int start_downloader(struct warden *warden)
{
	if (warden->downloader_pid || !download_is_enabled())
		return -ENOSYS;

	int channel;
	pid_t pid = channel_fork(&channel);

	if (pid == 0)
		download_serve(warden->settings, channel, warden->board);
	if (pid < 0)
		return -errno;
	warden->downloader_pid = pid;
	return channel;
}

// A descriptor or a negative errno. A request has only a kind, so a worker cannot choose a file.
static int open_for_worker(struct warden *warden, enum worker_message_kind kind)
{
	const struct worker_settings *settings = warden->settings;

	if (kind == WORKER_NEEDS_SCRATCH)
		return scratch_file_open();
	if (kind == WORKER_NEEDS_DOWNLOADER)
		return start_downloader(warden);
	if (kind == WORKER_NEEDS_PROGRAM && settings->private_program)
		return opener_open_program(settings->private_program, settings->program_user);
	return -EINVAL;
}

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

enum warden_event warden_serve(struct warden *warden, struct worker_message *ret)
{
	if (!channel_receive(warden->channel, ret, sizeof(*ret), NULL, 0))
		return EVENT_DEAD;
	if (ret->kind != WORKER_DONE) {
		channel_answer(warden->channel, open_for_worker(warden, ret->kind));
		return EVENT_NONE;
	}
	TERMINATE(ret->digest.fingerprint);
	TERMINATE(ret->digest.cause);
	TERMINATE(ret->digest.summary);
	TERMINATE(ret->error.message);
	return (unsigned)ret->outcome <= OUTCOME_FAILED ? EVENT_DONE : EVENT_DEAD;
}

void warden_tick(struct warden *warden, int64_t elapsed_ms)
{
	uint64_t heartbeat = warden->board->heartbeat;

	warden->job_ms += elapsed_ms;
	warden->silent_ms = heartbeat == warden->heartbeat ? warden->silent_ms + elapsed_ms : 0;
	warden->heartbeat = heartbeat;
	if (warden->silent_ms > LIMIT_STALL_SECONDS * INT64_C(1000))
		warden->lateness = STALLED;
	else if (warden->job_ms > warden->settings->seconds * INT64_C(1000))
		warden->lateness = TIMED_OUT;
	if (warden->lateness != IN_TIME)
		kill(warden->pid, SIGKILL);
}

static int reap(pid_t pid)
{
	int status = 0;

	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	return status;
}

static void stop_downloader(pid_t pid)
{
	kill(pid, SIGTERM);
	for (int ms = 0; ms < MAX_DOWNLOADER_EXIT_MS; ms++) {
		if (waitpid(pid, NULL, WNOHANG) != 0)
			return;
		usleep(1000);
	}
	kill(pid, SIGKILL);
	reap(pid);
}

static void explain(const struct warden *warden, int status, struct death *death)
{
	struct error *error = &death->error;

	death->kind = DEATH_CRASH;
	if (warden->lateness == STALLED) {
		death->kind = DEATH_STALL;
		error_set(error, "the analysis made no progress for %d s", LIMIT_STALL_SECONDS);
	} else if (warden->lateness == TIMED_OUT) {
		death->kind = DEATH_TIMEOUT;
		error_set(error, "the analysis took more than %u s; --timeout allows more",
			  warden->settings->seconds);
	} else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGBUS) {
		death->kind = DEATH_SHRUNK_FILE;
		error_set(error, "a file shrank, or its disk failed, during the analysis");
	} else if (WIFSIGNALED(status)) {
		error_set(error, "the analysis was ended by SIG%s",
			  sigabbrev_np(WTERMSIG(status)) ?: "RT");
	} else if (WEXITSTATUS(status) == EXIT_OUT_OF_MEMORY) {
		error_set(error, "the analysis ran out of memory; --max-memory is %" PRIu64 " MiB",
			  warden->settings->memory / MIB);
	} else {
		if (WEXITSTATUS(status) == 0)
			death->kind = DEATH_NONE;
		else if (is_sanitized())
			death->kind = DEATH_SANITIZER;
		error_set(error, "the analysis exited with status %d", WEXITSTATUS(status));
	}
}

static size_t blame_debuginfo(struct board *board, struct map *fatal_debuginfo)
{
	size_t count = 0;

	for (size_t i = 0; i < BOARD_READING_SLOTS; i++) {
		size_t length = strnlen(board->reading[i], PATH_MAX - 1);

		if (length) {
			*map_slot(fatal_debuginfo, board->reading[i], length) = fatal_debuginfo;
			count++;
		}
	}
	return count;
}

void warden_stop(struct warden *warden, struct map *fatal_debuginfo, struct death *ret)
{
	struct board *board = warden->board;

	// A process that is already exiting keeps its own status.
	kill(warden->pid, SIGKILL);
	*ret = (struct death){ 0 };
	explain(warden, reap(warden->pid), ret);
	close(warden->channel);
	if (warden->downloader_pid)
		stop_downloader(warden->downloader_pid);
	ret->took_job = board->took_job;
	ret->has_read_debuginfo = board->has_read_debuginfo;
	if (ret->kind != DEATH_NONE && ret->kind != DEATH_SHRUNK_FILE)
		ret->blamed_count = blame_debuginfo(board, fatal_debuginfo);
	munmap(board, sizeof(*board));
	*warden = (struct warden){ 0 };
}
