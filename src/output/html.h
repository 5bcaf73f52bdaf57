// Groups as one HTML page that fetches nothing. Only its filter needs scripts.
#pragma once

#include "output/output.h"

void html_write_groups(const struct output *output, const struct groups *groups);
