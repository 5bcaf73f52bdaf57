// corewalk's own JSON as input: reports and triage results, any number to a file.
// Each descriptor may be a pipe, is read from its current offset and stays the caller's.
#pragma once

#include "base/error.h"
#include "report/groups.h"

// Whether a file that starts with these bytes is a JSON object, and so no core. 256 are enough.
bool stored_is_json(struct bytes head);

enum stored_status {
	STORED_OK,
	STORED_FOREIGN, // not written by corewalk; nothing was passed on, and `error` says so
	STORED_FAILED,	// each sound report was still passed on
};

// Where what is read goes. Each member may be NULL.
struct stored_sink {
	// Sees each report in turn, a triage result's examples too. False stops the reading.
	bool (*visit)(void *context, const struct report *report, struct error *error);
	void *context;
	// Gets each report, and a triage result's groups and failures.
	struct groups *groups;
	size_t max_frames; // to trim each report to; 0 leaves it as it is
};

// Holds one report in memory at a time.
enum stored_status stored_read(int fd, const struct stored_sink *sink, struct error *error);

// One report from memory, such as a worker's. The caller closes it. NULL on error.
struct report *stored_parse_report(struct bytes json, struct error *error);

// Adds the fingerprints of a triage result. Anything else, even an empty file, is an error.
bool stored_read_baseline(int fd, struct baseline *baseline, struct error *error);
