// A core in, a report out.
#pragma once

#include "base/error.h"
#include "image/store.h"
#include "report/report.h"

#define DEFAULT_MAX_FRAMES 256

struct analysis_options {
	size_t max_frames; // for each thread; 0 is all
	bool variables;
	bool source_lines;
	struct bytes perf_map;
};

// `fd` is a regular file and stays the caller's; `path` is only its name in the report. The caller
// closes the report, which does not depend on the store. NULL on error.
struct report *analyze_core(int fd, const char *path, const struct analysis_options *options,
			    struct image_store *store, const struct host *host,
			    struct error *error);
