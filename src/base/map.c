#include "base/map.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)XXH3_64bits(key, size))
#define uthash_malloc(size) must_allocate(malloc(size))
#include <uthash.h>

struct map_entry {
	UT_hash_handle hh;
	void *value;
	uint8_t key[];
};

void map_deinit(struct map *map)
{
	HASH_CLEAR(hh, map->entries);
	arena_deinit(&map->arena);
}

static struct map_entry *map_find(const struct map *map, const void *key, size_t key_size)
{
	struct map_entry *entry;

	HASH_FIND(hh, map->entries, key, (unsigned)key_size, entry);
	return entry;
}

void *map_get(const struct map *map, const void *key, size_t key_size)
{
	const struct map_entry *entry = map_find(map, key, key_size);

	return entry ? entry->value : NULL;
}

void **map_slot(struct map *map, const void *key, size_t key_size)
{
	struct map_entry *entry = map_find(map, key, key_size);

	if (!entry) {
		entry = arena_alloc(&map->arena, 1, sizeof(*entry) + key_size);
		memcpy(entry->key, key, key_size);
		HASH_ADD_KEYPTR(hh, map->entries, entry->key, (unsigned)key_size, entry);
	}
	return &entry->value;
}
