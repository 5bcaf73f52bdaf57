// Groups as GitHub-flavoured Markdown, for a job summary or a bug report.
#pragma once

#include "output/output.h"

void markdown_write_groups(const struct output *output, const struct groups *groups);
