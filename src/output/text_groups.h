// Groups as text, and the parts of it that other formats embed.
#pragma once

#include "output/text.h"

void text_write_groups(const struct output *output, const struct groups *groups);

// As in "300 crashes, 4 distinct, 1 new", without ending the line.
void text_totals(struct pen *pen, const struct groups *groups);

// As in "120 crashes, new", without ending the line.
void text_count(struct pen *pen, const struct groups *groups, const struct group *group);

// The example's facts, the stacks that tell the crash, its notes and some of the other cores.
void text_group(struct pen *pen, const struct group *group);

// One line.
void text_failure(struct pen *pen, const struct failure *failure);
