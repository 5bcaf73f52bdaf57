// What the readers of the registries share. A registry starts at a variable in some module's data.
// It is found by its shape and by what it points to, so stripped runtimes need no symbol.
#pragma once

#include "base/limits.h"
#include "process/jit/fde.h"
#include "process/jit/index.h"
#include "process/private.h"

struct jit {
	struct process *process;
	struct fde_reader fde_reader;

	struct jit_index objects; // value: index into `object_entries`, inverted so the first wins
	VEC(uint64_t) object_entries;
	struct jit_index fdes;	     // value: the FDE's address
	struct jit_index names;	     // value: the name's address
	struct jit_index perf_names; // value: an offset in `perf_map`
	struct bytes perf_map;

	struct map images; // by the address of a GDB entry or an FDE
	VEC(struct image *) open_images;

	// During the search.
	struct map visited; // by span of memory: which of its records have been reached
	uintptr_t walk;
	size_t record_count;
};

// A word of a module's data that points into writable memory.
struct jit_slot {
	uint64_t addr, value;
};

struct jit_registry {
	// Every module that has the registry defines it, unless it is stripped.
	const char *symbol;
	// Whether the words around the slot are as the registry's are. May be NULL.
	bool (*has_shape)(struct jit *jit, struct jit_slot slot);
	// Indexes all that is registered, if the slot turns out to lead to it.
	void (*read)(struct jit *jit, struct jit_slot slot);
};

extern const struct jit_registry jit_gdb, jit_libgcc, jit_llvm, jit_libunwind;

enum jit_visit {
	VISIT_FIRST,
	VISIT_KNOWN, // an earlier walk has read it, or the limit is reached
	VISIT_LOOP,
};

// Notes that the current walk has reached a record.
enum jit_visit jit_visit(struct jit *jit, uint64_t addr);

// False once LIMIT_JIT_RECORDS are read.
bool jit_count_record(struct jit *jit);

void jit_warn_damaged(struct jit *jit, const char *registry);

// Fills the indexes from every registry.
void jit_search(struct jit *jit);

// The object of an entry in GDB's list. The caller closes it.
struct image *jit_gdb_image(struct jit *jit, uint64_t entry);
