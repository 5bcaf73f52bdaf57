// Code outside every module: what a JIT compiler registered for debuggers and unwinders, read as
// data, and the names in a perf map.
#pragma once

#include "process/process.h"

// Searches the modules' data for registries. The arguments must outlive the result.
struct jit *jit_open(struct process *process, struct bytes perf_map);
void jit_close(struct jit *jit);

// Images that `jit` owns, whose addresses are those of the process; NULL if there is none. The
// first is a whole ELF object, with names. The second has the unwind rules, and may be the same.
struct image *jit_object_at(struct jit *jit, uint64_t addr);
struct image *jit_tables_at(struct jit *jit, uint64_t addr);

// From libunwind's list or the perf map.
bool jit_name_at(struct jit *jit, uint64_t addr, struct symbol *ret);
