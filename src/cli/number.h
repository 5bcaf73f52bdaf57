// Numbers that a user or another program wrote.
#pragma once

#include "base/util.h"

// Takes decimal digits and nothing else, and only a value from `min` to `max`.
bool number_parse(const char *text, uint64_t min, uint64_t max, uint64_t *ret);
