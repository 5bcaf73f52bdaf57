// Builds a report from the members of its JSON object, in whatever order they come.
#pragma once

#include "base/map.h"
#include "stored/values.h"

// A zeroed struct, with its reader set, has read nothing yet.
struct report_reader {
	struct json_reader *json;
	struct report *report;
	int64_t version; // 0 until it is read
	bool has_core, has_crash, has_threads;

	struct map frames; // by their text, so that one that recurs is parsed once
	VEC(struct report_site *) sites;
	size_t frame_count;
};

void report_reader_deinit(struct report_reader *reader);

// Takes the current member's value. One that no report has is skipped.
void report_reader_take_member(struct report_reader *reader);

// False, with the fault replaced by one that names it, if the version is not one that we read.
bool report_reader_check_version(struct report_reader *reader);

// The report, which the caller closes. NULL after any fault.
struct report *report_reader_finish(struct report_reader *reader);

// All three steps, for the next value.
struct report *take_report(struct json_reader *json);
