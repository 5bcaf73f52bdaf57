// Seeded reports that use every member, with text that is hostile to every format.
#pragma once

#include "output/output.h"

const char *random_text(uint64_t *seed, struct arena *arena);

// The caller closes it.
struct report *random_report(uint64_t seed);

// The caller frees each.
char *rendered_report(const struct report *report, enum format format);
char *rendered_groups(const struct groups *groups, enum format format);
