// Many inputs to one result: what `triage` and `run` share.
#pragma once

#include "cli/options.h"
#include "cli/workers/pool.h"

struct triage {
	const struct options *options;
	struct output output;
	struct progress progress;
	struct baseline baseline;
	struct groups groups;
	struct pool *pool;
	size_t excused_failures; // listed, but no reason for exit status 1
	bool cannot_write;	 // so there is no point in going on
	struct error write_error;

	// If set, sees each outcome, with the context of the workers' settings.
	void (*observe)(void *context, const struct outcome *outcome);
};

// Loads the baseline, and aims at standard output. False after a message; deinit it either way.
bool triage_init(struct triage *triage, const struct options *options);
void triage_deinit(struct triage *triage);

// Takes `fd`, a regular file. What is no core is an error, unless `only_if_core` is set.
void triage_add_core(struct triage *triage, int fd, const char *path, bool only_if_core);

// The same, for a file that may also hold stored reports.
void triage_add_file(struct triage *triage, int fd, const char *path, bool only_if_known);

void triage_add_failure(struct triage *triage, const char *path, const char *cause);

// Waits for everything that was added.
void triage_drain(struct triage *triage);

// Writes the result, and returns the exit status.
int triage_finish(struct triage *triage);
