// The images that one worker has opened, shared by all the cores that it reads.
#pragma once

#include "image/image.h"

// `cache_folder` exists, or is NULL for no cache. The arguments must outlive the store.
struct image_store *image_store_open(const struct search_paths *paths, const char *cache_folder,
				     const struct host *host);
void image_store_close(struct image_store *store);

// Call between cores. Completes the cache, and closes images that have long been unused.
void image_store_settle(struct image_store *store);

struct finder *image_store_finder(struct image_store *store);

// NULL if neither the binary nor its debug file is found. `ret_note` gets, in `arena`, what a user
// should know: files of another build, where we looked, what to install or pass. Else NULL.
struct image *image_store_find(struct image_store *store, const struct image_request *request,
			       struct arena *arena, const char **ret_note);

// Images made from a core's memory, which the caller closes; NULL if the bytes are of no use.
// The first takes an ELF file in file layout, perhaps partial: the vDSO, a binary that was dumped,
// or an object that a JIT compiler registered. The second takes a bare .eh_frame that lay at
// `addr`, and answers only for rules, by run-time address. Both copy the bytes.
struct image *image_from_memory(struct image_store *store, const struct arch *arch,
				struct bytes file);
struct image *image_from_eh_frame(struct image_store *store, const struct arch *arch,
				  struct bytes eh_frame, uint64_t addr);
void image_close(struct image *image);
