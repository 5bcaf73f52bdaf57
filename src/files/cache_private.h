// The cache's folder, for cache.c and cache_entry.c alone.
#pragma once

#include <stdatomic.h>

#include "files/cache.h"

// An entry is named by its key, in hex.
#define NAME_LENGTH 32

struct cache {
	int folder;
	uint64_t bound;
	atomic_bool has_grown;
};

struct entry_name {
	char text[NAME_LENGTH + 1];
};
