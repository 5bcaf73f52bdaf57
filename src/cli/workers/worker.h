// A worker: the confined process in which cores are read.
#pragma once

#include "cli/workers/board.h"
#include "cli/workers/confine.h"
#include "core/core.h"
#include "output/output.h"
#include "report/analyze.h"

// A zeroed member means the default.
struct worker_settings {
	struct search_paths paths;
	struct analysis_options analysis;
	enum format format;
	bool colour;

	// Each may be NULL. They run in the worker, on its copy of the caller's memory. The first
	// is asked about cores submitted as `only_if_core`; the second comes before rendering.
	bool (*wants)(void *context, struct core *core);
	void (*amend)(void *context, struct report *report);
	void *context;

	const struct identity *identity; // who root's workers become; else they stay the caller
	const char *cache_folder;	 // exists and belongs to the workers' user; else no cache
	unsigned seconds;		 // for one attempt at a core
	uint64_t memory;		 // bytes

	// The program that crashed, or NULL. If a worker may not open it, this user does so for it.
	const char *private_program;
	const struct identity *program_user;
};

// What a caller can know of a report without parsing it. Unknown is "" or 0.
struct digest {
	int pid;
	char fingerprint[65];
	char cause[32];
	char summary[1024]; // may hold any bytes
};

enum outcome_kind {
	OUTCOME_REPORT,
	OUTCOME_PASSED_OVER, // submitted as `only_if_core`, and no core or not wanted
	OUTCOME_FAILED,
};

// To the worker, with two descriptors: the core, and an empty file for the report.
struct job_message {
	bool only_if_core;
	bool without_debuginfo;
	char path[PATH_MAX];
};

enum worker_message_kind {
	WORKER_DONE,
	WORKER_NEEDS_SCRATCH,
	WORKER_NEEDS_DOWNLOADER,
	WORKER_NEEDS_PROGRAM,
};

// From the worker.
struct worker_message {
	enum worker_message_kind kind;
	enum outcome_kind outcome;
	struct digest digest;
	struct error error;
};

// Confines the process, which was just forked, and does jobs until the channel closes.
// `fatal_debuginfo` has, as keys, the files that earlier workers died of.
_Noreturn void worker_run(const struct worker_settings *settings, int channel, struct board *board,
			  const struct map *fatal_debuginfo);
