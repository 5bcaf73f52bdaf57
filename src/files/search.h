// One search for one file: it is offered candidates, and keeps the best of the right build.
// For src/files alone.
#pragma once

#include <pthread.h>

#include "base/map.h"
#include "files/finder.h"
#include "files/place.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

struct finder {
	const struct search_paths *paths;
	const struct host *host;
	struct root sysroot;
	const struct root *root; // of the paths that a core names; NULL without --sysroot

	pthread_mutex_t lock;	     // held during a search
	struct tree *tree;	     // made on first use
	struct map failed_downloads; // from kind and build-id to errno
	double failed_since;
};

// A file with this merit ends the search. A lesser one is kept in case none is better.
#define MERIT_ENOUGH 16

struct search {
	struct finder *finder;
	struct bytes build_id; // that a candidate must have, unless empty
	// 0 if the candidate is of no use. It may say why, with search_remark().
	unsigned (*judge)(struct search *search, const struct elf_file *candidate);
	const void *context;
	struct elf_file *earlier; // stands in for the same file on disk, and is never closed

	struct arena arena;
	struct elf_file *best;
	unsigned merit;
	const char *remarks; // what a user should know of the candidates, or NULL
	unsigned remark_count;
	int download_result; // 0 if not tried, or a negative errno
};

void search_begin(struct search *search);
// Returns the best file, or NULL.
struct elf_file *search_end(struct search *search);

PRINTF_LIKE(2, 3) void search_remark(struct search *search, const char *format, ...);

// These do nothing once a file is good enough.
PRINTF_LIKE(3, 4)
void search_path(struct search *search, const struct root *root, const char *format, ...);
// .build-id/xx/rest`suffix`, in the folders of --search and then in the systems' debug folders.
void search_layouts(struct search *search, const char *suffix);
void search_tree_by_name(struct search *search, const char *name);
void search_tree_by_id(struct search *search, struct bytes id);
void search_servers(struct search *search, enum download_kind kind);

// For a note: `places`, then the folders and servers that were searched.
const char *search_describe(struct search *search, const char *places);
