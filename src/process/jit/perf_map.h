// /tmp/perf-PID.map: a line for each function, with its start and size in hex and then its name.
#pragma once

#include "base/error.h"
#include "process/jit/index.h"

// Adds each function with the offset of its name, so that a later line wins.
void perf_map_parse(struct bytes text, struct jit_index *index, struct warnings *warnings);

// The name at that offset, in `arena`.
const char *perf_map_name(struct bytes text, uint64_t offset, struct arena *arena);
