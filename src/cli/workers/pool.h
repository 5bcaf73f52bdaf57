// Analyses cores in confined, long-lived worker processes, and gives the outcomes in the order of
// the cores. A worker that dies or stalls is replaced, and costs at most its own core.
#pragma once

#include "cli/progress.h"
#include "cli/workers/worker.h"

struct outcome {
	enum outcome_kind kind;
	char *path;
	struct error error; // if it failed
	int rendered;	    // else a file that holds the report in the format of the settings
	struct digest digest;
};

void outcome_deinit(struct outcome *outcome);

// Forks up to `size` workers as they are needed, so the caller must have no other threads.
// `settings` must outlive the pool. `progress` may be NULL.
struct pool *pool_open(const struct worker_settings *settings, size_t size,
		       struct progress *progress);

// Lets the workers complete the cache, and waits for them to end. False if a sanitizer found
// fault with one.
bool pool_close(struct pool *pool);

// Whether pool_next() must be called before another core is submitted.
bool pool_is_full(const struct pool *pool);

// Takes `fd`, which is a regular file. `path` is only its name in the report.
void pool_submit(struct pool *pool, int fd, const char *path, bool only_if_core);

// Has the report on the one core that follows written straight to `fd`, which saves holding and
// copying it. Only an empty, write-only regular file is taken, since over any other the worker
// would gain some power. False if it is not taken.
bool pool_render_into(struct pool *pool, int fd);

// Waits for the outcome of the oldest core; false if there is none. The caller deinits it.
// A SIGINT, SIGTERM or SIGHUP that will end the caller ends the workers first.
bool pool_next(struct pool *pool, struct outcome *ret);
