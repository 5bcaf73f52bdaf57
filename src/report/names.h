// What the report's enums are called in JSON.
#pragma once

#include "report/report.h"

// Indexed by value.
struct names {
	const char *const *items;
	size_t count;
};

extern const struct names frame_kind_names, trust_names, stop_reason_names, module_status_names;

bool names_find(const struct names *names, const char *name, uint64_t *ret);
