// The parent's side of one worker: starts it, serves its requests, times it and reaps it.
#pragma once

#include "cli/workers/worker.h"

// A zeroed struct has no worker.
struct warden {
	const struct worker_settings *settings;
	pid_t pid, downloader_pid;
	int channel;
	struct board *board;
	uint64_t heartbeat;
	int64_t job_ms, silent_ms;
	enum {
		IN_TIME,
		STALLED,
		TIMED_OUT
	} lateness;
};

// How a worker ended.
struct death {
	enum {
		DEATH_NONE, // it exited as asked
		DEATH_CRASH,
		DEATH_SHRUNK_FILE,
		DEATH_STALL,
		DEATH_TIMEOUT,
		DEATH_SANITIZER,
	} kind;
	bool took_job, has_read_debuginfo;
	size_t blamed_count; // files whose DWARF it was reading
	struct error error;
};

bool warden_start(struct warden *warden, const struct worker_settings *settings,
		  const struct map *fatal_debuginfo, struct error *error);

// If the worker has died, warden_serve() will say so.
void warden_assign(struct warden *warden, const struct job_message *job, int core, int rendered);

enum warden_event {
	EVENT_NONE,
	EVENT_DONE, // with `ret` filled
	EVENT_DEAD,
};

// Call when the channel can be read.
enum warden_event warden_serve(struct warden *warden, struct worker_message *ret);

// Charges time to the worker, and kills it if it is past a limit.
void warden_tick(struct warden *warden, int64_t elapsed_ms);

// Ends the worker, if it has not ended, and adds the files to blame to `fatal_debuginfo`.
void warden_stop(struct warden *warden, struct map *fatal_debuginfo, struct death *ret);
