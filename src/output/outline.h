// What matters most in a report, for formats that pick or highlight.
#pragma once

#include "report/report.h"

static inline bool frame_is_guessed(const struct report_frame *frame)
{
	return frame->trust > TRUST_SIGNAL;
}

// Either may be NULL.
bool same_text(const char *a, const char *b);

// The last part of a path.
const char *short_name(const char *path);

// The program's short name, and its summary. Neither is ever NULL.
const char *outline_program(const struct report *report);
const char *outline_summary(const struct report *report);

struct package {
	const char *name, *version;
};

// The program's, as its own note or else the journal says.
struct package outline_package(const struct report *report);

// The threads that tell the crash are those of a deadlock, or else the first.
bool outline_has_thread(const struct report *report, const struct report_thread *thread);
