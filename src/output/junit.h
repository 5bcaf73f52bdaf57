// Groups as JUnit XML, in the subset that GitLab and Jenkins both read.
#pragma once

#include "output/output.h"

void junit_write_groups(const struct output *output, const struct groups *groups);
