// A hash table from bytes or numbers to pointers. A zeroed one is empty. It copies keys and does
// not own values.
#pragma once

#include "base/arena.h"

struct map {
	struct map_entry *entries;
	struct arena arena;
};

void map_deinit(struct map *map);

// NULL if the key is absent.
void *map_get(const struct map *map, const void *key, size_t key_size);

// Where the key's value is kept, which holds NULL if the key is new. Stays valid as the map grows.
void **map_slot(struct map *map, const void *key, size_t key_size);

static inline void *map_get_number(const struct map *map, uint64_t key)
{
	return map_get(map, &key, sizeof(key));
}

static inline void **map_slot_number(struct map *map, uint64_t key)
{
	return map_slot(map, &key, sizeof(key));
}
