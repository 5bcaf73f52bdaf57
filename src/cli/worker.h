// A worker: the confined process in which cores are read.
#pragma once

#include "cli/confine.h"
#include "cli/progress.h"
#include "output/output.h"
#include "report/analyze.h"

// A zeroed member means the default.
struct worker_settings {
	struct search_paths paths;
	struct analysis_options analysis;
	enum format format;
	bool colour;
	struct report_system *system; // goes into each report

	const struct identity *identity; // who root's workers become; else they stay the caller
	const char *cache_folder;	 // exists and belongs to the workers' user; else no cache
	unsigned seconds;		 // for one attempt at a core
	uint64_t memory;		 // bytes
};

// What a caller can know of a report without parsing it. Each is "" if unknown.
struct digest {
	char fingerprint[65];
	char cause[32];
	char summary[1024]; // may hold any bytes
};
