#include "cli/workers/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/limits.h"
#include "cli/workers/warden.h"

#define JOBS_PER_WORKER 6
#define TICK_MS 100

struct job {
	struct outcome outcome;
	int core;
	bool only_if_core, without_debuginfo, is_done;
	unsigned attempts;
};

struct seat {
	struct warden warden;
	struct job *job; // NULL while it is idle
	size_t jobs_done;
};

struct pool {
	struct worker_settings settings;
	struct progress *progress;
	struct seat *seats;
	size_t size;
	bool is_closing, found_fault;
	int destination; // of pool_render_into(), or -1

	// A ring. The three counts only grow: taken <= started <= submitted.
	struct job *jobs;
	size_t taken, started, submitted;

	struct map fatal_debuginfo;
	sigset_t fatal_signals;
	int signals; // a signalfd
	int64_t last_tick;
};

void outcome_deinit(struct outcome *outcome)
{
	free(outcome->path);
	close_indirect(&outcome->rendered);
}

// Those that would end the caller as things stand.
static void find_fatal_signals(sigset_t *ret)
{
	static const int candidates[] = { SIGINT, SIGTERM, SIGHUP };
	sigset_t blocked;
	struct sigaction action;

	sigemptyset(ret);
	sigprocmask(SIG_BLOCK, NULL, &blocked);
	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
		if (sigaction(candidates[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL &&
		    !sigismember(&blocked, candidates[i]))
			sigaddset(ret, candidates[i]);
	}
}

struct pool *pool_open(const struct worker_settings *settings, size_t size,
		       struct progress *progress)
{
	struct pool *pool = NEW(struct pool);

	pool->settings = *settings;
	pool->settings.seconds = settings->seconds ?: LIMIT_WORKER_SECONDS;
	pool->settings.memory = settings->memory ?: LIMIT_WORKER_MEMORY;
	pool->progress = progress;
	pool->destination = -1;
	pool->size = MIN(size, LIMIT_WORKERS);
	pool->seats = NEW_ARRAY(struct seat, pool->size);
	pool->jobs = NEW_ARRAY(struct job, pool->size * JOBS_PER_WORKER);
	find_fatal_signals(&pool->fatal_signals);
	pool->signals = signalfd(-1, &pool->fatal_signals, SFD_CLOEXEC);
	pool->last_tick = now_ms();
	return pool;
}

static struct job *job_at(const struct pool *pool, size_t number)
{
	return &pool->jobs[number % (pool->size * JOBS_PER_WORKER)];
}

static void finish_job(struct seat *seat, enum outcome_kind kind)
{
	struct job *job = seat->job;

	job->outcome.kind = kind;
	job->is_done = true;
	close(take_fd(&job->core));

	seat->job = NULL;
}

static bool is_empty_file(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0;
}

bool pool_render_into(struct pool *pool, int fd)
{
	if (is_empty_file(fd) && (fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND)) == O_WRONLY)
		pool->destination = fd;
	return pool->destination >= 0;
}

static int open_rendering(const struct pool *pool, const struct job *job, struct error *error)
{
	bool is_direct = pool->destination >= 0;

	if (is_direct && job->attempts > 1 && !is_empty_file(pool->destination)) {
		error_set(error, "the analysis died while it wrote the report");
		return -1;
	}

	int fd = is_direct ? fcntl(pool->destination, F_DUPFD_CLOEXEC, 0)
			   : memfd_create("report", MFD_CLOEXEC);

	if (fd < 0)
		error_set(error, "cannot hold the report: %s", strerror(errno));
	return fd;
}

static void attempt_job(struct pool *pool, struct seat *seat)
{
	struct job *job = seat->job;
	struct outcome *outcome = &job->outcome;
	struct job_message request = { job->only_if_core, job->without_debuginfo, "" };

	job->attempts++;
	memccpy(request.path, outcome->path, '\0', sizeof(request.path) - 1);
	close_indirect(&outcome->rendered);
	outcome->rendered = open_rendering(pool, job, &outcome->error);
	if (outcome->rendered >= 0 &&
	    (seat->warden.pid ||
	     warden_start(&seat->warden, &pool->settings, &pool->fatal_debuginfo, &outcome->error)))
		warden_assign(&seat->warden, &request, job->core, outcome->rendered);
	else
		finish_job(seat, OUTCOME_FAILED);
}

static void start_jobs(struct pool *pool)
{
	for (struct seat *seat = pool->seats; seat < pool->seats + pool->size; seat++) {
		while (!seat->job && pool->started < pool->submitted) {
			seat->job = job_at(pool, pool->started++);
			attempt_job(pool, seat);
		}
	}
}

// Whether another attempt could end differently; arranges it so.
static bool prepare_retry(struct job *job, const struct death *death, bool was_fresh)
{
	if (job->attempts == LIMIT_ATTEMPTS)
		return false;
	if (!death->took_job || death->kind == DEATH_SHRUNK_FILE)
		return true;
	if (death->blamed_count) {
		job->without_debuginfo = job->attempts == LIMIT_ATTEMPTS - 1;
		return true;
	}
	if (death->kind != DEATH_CRASH)
		return false;
	// Earlier cores may have used up the memory.
	if (!was_fresh)
		return true;
	// Damage done while reading DWARF can strike later.
	if (job->without_debuginfo || !death->has_read_debuginfo)
		return false;
	job->without_debuginfo = true;
	return true;
}

static void vacate(struct pool *pool, struct seat *seat, struct death *ret)
{
	warden_stop(&seat->warden, &pool->fatal_debuginfo, ret);
	seat->jobs_done = 0;
	pool->found_fault |= ret->kind == DEATH_SANITIZER && !ret->blamed_count;
}

static void on_death(struct pool *pool, struct seat *seat)
{
	bool was_fresh = seat->jobs_done == 0;
	struct death death;

	vacate(pool, seat, &death);
	if (!seat->job)
		return;
	seat->job->outcome.error = death.error;
	if (prepare_retry(seat->job, &death, was_fresh))
		attempt_job(pool, seat);
	else
		finish_job(seat, OUTCOME_FAILED);
}

static void on_readable(struct pool *pool, struct seat *seat)
{
	struct worker_message reply;
	enum warden_event event = warden_serve(&seat->warden, &reply);

	if (event == EVENT_NONE)
		return;
	if (event == EVENT_DEAD || !seat->job) {
		on_death(pool, seat);
		return;
	}

	bool lacks_debuginfo = seat->job->without_debuginfo;

	seat->job->outcome.digest = reply.digest;
	seat->job->outcome.error = reply.error;
	seat->jobs_done++;
	finish_job(seat, reply.outcome);
	// Its images would lack their lines for the next core too.
	if (lacks_debuginfo)
		on_death(pool, seat);
}

static void show_progress(const struct pool *pool)
{
	const struct board *board = NULL;
	char activity[sizeof(board->activity)] = "";

	for (const struct seat *seat = pool->seats; seat < pool->seats + pool->size; seat++) {
		if (seat->warden.pid && (!board || !board->activity[0]))
			board = seat->warden.board;
	}
	if (!board)
		return;
	memcpy(activity, board->activity, sizeof(activity) - 1);
	progress_show(pool->progress, activity[0] ? activity : "analysing", board->done,
		      board->total);
}

static void tick(struct pool *pool)
{
	int64_t elapsed = now_ms() - pool->last_tick;

	if (elapsed < TICK_MS)
		return;
	pool->last_tick += elapsed;
	// A long gap is time spent suspended, or waiting for a pager, and no worker's doing.
	for (struct seat *seat = pool->seats; seat < pool->seats + pool->size; seat++) {
		if (seat->warden.pid && (seat->job || pool->is_closing))
			warden_tick(&seat->warden, MIN(elapsed, 2 * TICK_MS));
	}
	if (pool->progress)
		show_progress(pool);
}

static void stop_workers(struct pool *pool, bool only_busy)
{
	struct death death;

	for (struct seat *seat = pool->seats; seat < pool->seats + pool->size; seat++) {
		if (seat->warden.pid && (seat->job || !only_busy))
			vacate(pool, seat, &death);
		seat->job = NULL;
	}
}

static void handle_events(struct pool *pool)
{
	struct pollfd watched[LIMIT_WORKERS + 1];

	for (size_t i = 0; i < pool->size; i++) {
		const struct warden *warden = &pool->seats[i].warden;

		watched[i] = (struct pollfd){ warden->pid ? warden->channel : -1, POLLIN, 0 };
	}
	watched[pool->size] = (struct pollfd){ pool->signals, POLLIN, 0 };

	// A fatal signal stays pending, and strikes when it is unblocked.
	sigprocmask(SIG_BLOCK, &pool->fatal_signals, NULL);
	poll(watched, pool->size + 1, TICK_MS);
	if (watched[pool->size].revents) {
		stop_workers(pool, false);
		if (pool->progress)
			progress_clear(pool->progress);
		sigprocmask(SIG_UNBLOCK, &pool->fatal_signals, NULL);
		// A container's first process is immune to them.
		_exit(128 + SIGTERM);
	}
	sigprocmask(SIG_UNBLOCK, &pool->fatal_signals, NULL);

	for (size_t i = 0; i < pool->size; i++) {
		if (watched[i].revents)
			on_readable(pool, &pool->seats[i]);
	}
	tick(pool);
}

bool pool_is_full(const struct pool *pool)
{
	return pool->submitted - pool->taken == pool->size * JOBS_PER_WORKER;
}

void pool_submit(struct pool *pool, int fd, const char *path, bool only_if_core)
{
	*job_at(pool, pool->submitted++) = (struct job){
		.outcome = { .path = must_allocate(strdup(path)), .rendered = -1 },
		.core = fd,
		.only_if_core = only_if_core,
	};
	start_jobs(pool);
}

bool pool_next(struct pool *pool, struct outcome *ret)
{
	if (pool->taken == pool->submitted)
		return false;

	const struct job *job = job_at(pool, pool->taken);

	while (!job->is_done) {
		handle_events(pool);
		start_jobs(pool);
	}
	pool->taken++;
	*ret = job->outcome;
	if (pool->destination < 0)
		lseek(ret->rendered, 0, SEEK_SET);
	return true;
}

bool pool_close(struct pool *pool)
{
	if (!pool)
		return true;
	pool->is_closing = true;
	stop_workers(pool, true);
	for (struct seat *seat = pool->seats; seat < pool->seats + pool->size; seat++) {
		if (seat->warden.pid)
			shutdown(seat->warden.channel, SHUT_WR);
	}
	for (struct seat *seat = pool->seats; seat < pool->seats + pool->size; seat++) {
		while (seat->warden.pid)
			handle_events(pool);
	}
	if (pool->progress)
		progress_clear(pool->progress);
	for (; pool->taken < pool->submitted; pool->taken++) {
		outcome_deinit(&job_at(pool, pool->taken)->outcome);
		close_indirect(&job_at(pool, pool->taken)->core);
	}

	bool is_sound = !pool->found_fault;

	close_indirect(&pool->signals);
	map_deinit(&pool->fatal_debuginfo);
	free(pool->jobs);
	free(pool->seats);
	free(pool);
	return is_sound;
}
