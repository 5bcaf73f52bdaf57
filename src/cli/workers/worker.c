#include "cli/workers/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>

#include "cli/workers/channel.h"
#include "cli/workers/download.h"

#define OUTPUT_BUFFER_SIZE (64 * KIB)

struct worker {
	const struct worker_settings *settings;
	const struct map *fatal_debuginfo;
	struct board *board;
	int channel;
	int downloader; // a channel, or -1
	struct host host;
	struct image_store *store;
	bool without_debuginfo;
	pthread_mutex_t board_lock, channel_lock;
};

__attribute__((weak)) void __lsan_do_leak_check(void);

static int ask_parent(const struct worker *worker, enum worker_message_kind kind)
{
	struct worker_message request = { .kind = kind };

	return channel_ask(worker->channel, &request, sizeof(request));
}

static int ask_parent_in_turn(struct worker *worker, enum worker_message_kind kind)
{
	pthread_mutex_lock(&worker->channel_lock);
	int fd = ask_parent(worker, kind);
	pthread_mutex_unlock(&worker->channel_lock);
	return fd;
}

static int open_scratch(void *context)
{
	return ask_parent_in_turn(context, WORKER_NEEDS_SCRATCH);
}

static int open_private(void *context, const char *path)
{
	struct worker *worker = context;
	const char *program = worker->settings->private_program;

	if (!program || strcmp(path, program) != 0)
		return -EACCES;
	return ask_parent_in_turn(worker, WORKER_NEEDS_PROGRAM);
}

static int download(void *context, enum download_kind kind, struct bytes build_id)
{
	struct worker *worker = context;

	pthread_mutex_lock(&worker->channel_lock);
	if (worker->downloader < 0)
		worker->downloader = ask_parent(worker, WORKER_NEEDS_DOWNLOADER);

	int fd = worker->downloader < 0 ? worker->downloader
					: download_request(worker->downloader, kind, build_id);

	pthread_mutex_unlock(&worker->channel_lock);
	return fd;
}

static void post_progress(void *context, const char *activity, uint64_t done, uint64_t total)
{
	struct worker *worker = context;

	pthread_mutex_lock(&worker->board_lock);
	board_post(worker->board, activity, done, total);
	pthread_mutex_unlock(&worker->board_lock);
}

static void replace_reading(struct worker *worker, const char *old, const char *new)
{
	struct board *board = worker->board;

	pthread_mutex_lock(&worker->board_lock);
	for (size_t i = 0; i < BOARD_READING_SLOTS; i++) {
		if (strncmp(board->reading[i], old, PATH_MAX - 1) == 0) {
			memccpy(board->reading[i], new, '\0', PATH_MAX - 1);
			break;
		}
	}
	board->has_read_debuginfo = true;
	board->heartbeat++;
	pthread_mutex_unlock(&worker->board_lock);
}

static bool is_refused(const struct worker *worker, const char *debuginfo)
{
	return worker->without_debuginfo ||
	       map_get(worker->fatal_debuginfo, debuginfo, strnlen(debuginfo, PATH_MAX - 1));
}

static bool enter_debuginfo(void *context, const char *path)
{
	struct worker *worker = context;

	if (is_refused(worker, path))
		return false;
	replace_reading(worker, "", path);
	return true;
}

static void leave_debuginfo(void *context, const char *path)
{
	replace_reading(context, path, "");
}

static void warn_of_refusals(const struct worker *worker, struct report *report)
{
	if (!worker->without_debuginfo && !worker->fatal_debuginfo->entries)
		return;

	const char **warnings = ARENA_ARRAY(&report->arena, const char *,
					    report->warning_count + report->module_count);

	for (size_t i = 0; i < report->warning_count; i++)
		warnings[i] = report->warnings[i];
	report->warnings = warnings;
	for (size_t i = 0; i < report->module_count; i++) {
		const char *debuginfo = report->modules[i].debuginfo;

		if (debuginfo && is_refused(worker, debuginfo))
			warnings[report->warning_count++] = arena_printf(
				&report->arena,
				"%s has no lines: with the debuginfo in %s, the analysis crashed, "
				"stalled or ran out of memory",
				report->modules[i].path, debuginfo);
	}
}

static bool is_wanted(struct worker *worker, int fd, struct digest *digest)
{
	const struct worker_settings *settings = worker->settings;

	if (!core_is_core(fd))
		return false;
	if (!settings->wants)
		return true;

	struct warnings warnings = { 0 };
	struct error error;
	struct core *core = core_open(fd, &worker->host, &warnings, &error);
	bool wanted = core && settings->wants(settings->context, core);

	digest->pid = core ? core->pid : 0;
	core_close(core);
	warnings_deinit(&warnings);
	return wanted;
}

static bool render(const struct worker_settings *settings, const struct report *report, int fd,
		   struct error *error)
{
	AUTO_FREE char *buffer = must_allocate(malloc(OUTPUT_BUFFER_SIZE));
	struct output output = {
		.stream = must_allocate(fdopen(fd, "w")),
		.format = settings->format,
		.colour = settings->colour,
	};

	setvbuf(output.stream, buffer, _IOFBF, OUTPUT_BUFFER_SIZE);

	bool written = output_report(&output, report, error);

	fclose(output.stream);
	return written;
}

static void digest_fill(struct digest *digest, const struct report *report)
{
	const struct report_crash *crash = &report->crash;

	digest->pid = report->pid;
	snprintf(digest->fingerprint, sizeof(digest->fingerprint), "%s", crash->fingerprint ?: "");
	snprintf(digest->cause, sizeof(digest->cause), "%s", crash->cause ?: "");
	snprintf(digest->summary, sizeof(digest->summary), "%s", crash->summary ?: "");
}

// Takes both descriptors.
static enum outcome_kind do_job(struct worker *worker, const struct job_message *job,
				const int *fds, struct worker_message *reply)
{
	const struct worker_settings *settings = worker->settings;
	AUTO_CLOSE int core = fds[0];
	AUTO_CLOSE int rendered = fds[1];

	worker->without_debuginfo = job->without_debuginfo;
	if (job->only_if_core && !is_wanted(worker, core, &reply->digest))
		return OUTCOME_PASSED_OVER;

	struct report *report = analyze_core(core, job->path, &settings->analysis, worker->store,
					     &worker->host, &reply->error);

	if (!report)
		return OUTCOME_FAILED;
	warn_of_refusals(worker, report);
	if (settings->amend)
		settings->amend(settings->context, report);
	digest_fill(&reply->digest, report);

	bool written = render(settings, report, take_fd(&rendered), &reply->error);

	report_close(report);
	return written ? OUTCOME_REPORT : OUTCOME_FAILED;
}

static void serve(struct worker *worker)
{
	struct job_message job;
	int fds[2];

	while (channel_receive(worker->channel, &job, sizeof(job), fds, ARRAY_SIZE(fds))) {
		struct worker_message reply = { .kind = WORKER_DONE };

		worker->board->took_job = true;
		reply.outcome = do_job(worker, &job, fds, &reply);
		worker->board->took_job = false;
		post_progress(worker, "", 0, 0);
		channel_send(worker->channel, &reply, sizeof(reply), NULL, 0);
		image_store_settle(worker->store);
	}
}

static void refuse_jobs(int channel, const struct error *error)
{
	struct worker_message reply = { WORKER_DONE, OUTCOME_FAILED, .error = *error };
	struct job_message job;

	while (channel_receive(channel, &job, sizeof(job), NULL, 0))
		channel_send(channel, &reply, sizeof(reply), NULL, 0);
}

// Leaves the terminal, and the signals that a user sends, to the parent.
static void detach(void)
{
	sigset_t blocked;

	sigemptyset(&blocked);
	sigaddset(&blocked, SIGINT);
	sigaddset(&blocked, SIGTERM);
	sigaddset(&blocked, SIGHUP);
	sigaddset(&blocked, SIGXFSZ);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	// It means that a mapped file shrank, which is no fault for a sanitizer to report.
	signal(SIGBUS, SIG_DFL);

	// A descriptor that can be neither read nor written.
	AUTO_CLOSE int nothing = open("/", O_PATH);

	for (int fd = 0; fd <= (is_sanitized() ? STDOUT_FILENO : STDERR_FILENO); fd++)
		dup2(nothing, fd);
}

// By default the heap grows in small steps and gives memory back at once, to fault it in again.
static void tune_allocator(void)
{
	mallopt(M_TOP_PAD, MIB);
	mallopt(M_MMAP_THRESHOLD, 4 * MIB);
	mallopt(M_TRIM_THRESHOLD, 16 * MIB);
}

void worker_run(const struct worker_settings *settings, int channel, struct board *board,
		const struct map *fatal_debuginfo)
{
	struct confinement confinement = { settings->identity, settings->cache_folder,
					   settings->memory };
	struct worker worker = {
		.settings = settings,
		.fatal_debuginfo = fatal_debuginfo,
		.board = board,
		.channel = channel,
		.downloader = -1,
		.host = {
			.context = &worker,
			.download = download_is_enabled() ? download : NULL,
			.open_scratch = open_scratch,
			.open_private = open_private,
			.progress = post_progress,
			.enter_debuginfo = enter_debuginfo,
			.leave_debuginfo = leave_debuginfo,
		},
		.board_lock = PTHREAD_MUTEX_INITIALIZER,
		.channel_lock = PTHREAD_MUTEX_INITIALIZER,
	};
	struct error error;

	detach();
	tune_allocator();
	if (!confine(&confinement, &error)) {
		refuse_jobs(channel, &error);
		_exit(0);
	}
	worker.store = image_store_open(&settings->paths, settings->cache_folder, &worker.host);
	serve(&worker);
	// Ending frees everything faster.
	if (__lsan_do_leak_check) {
		image_store_close(worker.store);
		__lsan_do_leak_check();
	}
	_exit(0);
}
