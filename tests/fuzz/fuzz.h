// The fuzz targets. They share one program, and the variable FUZZ_TARGET picks one.
#pragma once

#include "image/store.h"

struct target {
	const char *name;
	void (*run)(struct bytes input);
	// If set, an input is a list of patches, and this is called on each of the large originals
	// that they apply to: the subfolders of FUZZ_ORIGINALS.
	void (*add_original)(const char *folder);
};

extern const struct target target_core, target_stream, target_link_map, target_jit, target_python,
	target_crash, target_variables, target_tables, target_cfi, target_dwarf, target_go,
	target_code, target_perf_map, target_stored, target_cache_entry, target_cache_index;

// A failed check is a finding, like a crash.
#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))
_Noreturn void check_failed(const char *condition, const char *file, int line);

extern const struct host no_host;

// A store that finds no file, so that no path in an input is ever opened.
struct image_store *empty_store(void);

// A file in memory, which the caller closes.
int file_with(struct bytes contents);

// Opens a file of an original. `ret_path` may be NULL.
int original_open(const char *folder, const char *name, const char **ret_path);

// All of a file, in memory that is never freed. Closes it.
struct bytes contents_of(int fd);

// Reads the bytes or the string, which may be NULL, so that ASan checks them.
void touch_bytes(struct bytes bytes);
void touch_text(const char *text);

// The architecture that the first three bytes name: e_machine, then 1 for 64 bits plus 2 for big
// endian. NULL if corewalk has none such.
const struct arch *take_arch(struct cursor *in);

// Writes the report in every format, to nowhere.
struct report;
void render(const struct report *report);
