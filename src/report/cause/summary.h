// The one line that routes a bug.
#pragma once

#include "report/report.h"

// Text on one line, cut after `limit` bytes at the end of a character.
const char *one_line(struct arena *arena, const char *text, size_t limit);

// What happened, and where if `blamed` is not NULL; then the remark, if there is one.
const char *summary_write(struct arena *arena, const char *what, const struct report_frame *blamed,
			  const char *remark);

// "start: rest", or `start` alone if `rest` is NULL.
const char *text_join(struct arena *arena, const char *start, const char *rest);
