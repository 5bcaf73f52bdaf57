// The debug sections of one file: in place, from the cache, or inflated by other threads while the
// first parts are already in use. One thread at a time may call these.
#pragma once

#include "base/host.h"
#include "files/cache.h"

// A backtrace reads those before SECTION_LOC, first needing them in about this order. The rest are
// inflated only on demand.
enum section_id {
	SECTION_INFO,
	SECTION_ARANGES,
	SECTION_ABBREV,
	SECTION_ADDR,
	SECTION_STR_OFFSETS,
	SECTION_RANGES,
	SECTION_RNGLISTS,
	SECTION_LINE_STR,
	SECTION_STR,
	SECTION_LINE,
	SECTION_LOC,
	SECTION_LOCLISTS,
	SECTION_TYPES,
	SECTION_COUNT,
};

#define BACKTRACE_SECTIONS SECTION_LOC

const char *section_name(enum section_id id);

// The arguments must outlive the result.
struct sections *sections_open(const struct elf_file *file, struct cache *cache,
			       const struct host *host);
void sections_close(struct sections *sections);

// Where a section is or will be. Only what has been through the next three functions may be read.
struct bytes sections_peek(struct sections *sections, enum section_id id);

// As much of that part as the section has.
struct bytes sections_get(struct sections *sections, enum section_id id, uint64_t offset,
			  uint64_t size);

static inline struct bytes sections_get_all(struct sections *sections, enum section_id id)
{
	return sections_get(sections, id, 0, UINT64_MAX);
}

// NULL unless the string ends inside the section.
const char *sections_string(struct sections *sections, enum section_id id, uint64_t offset);

// Waits until the sections of a backtrace are inflated. The name of one that proved damaged, and so
// may have given any bytes at all; or NULL.
const char *sections_find_damage(struct sections *sections);

// Waits for the threads, and so until the cache has been written.
void sections_settle(struct sections *sections);
