// What was derived from a file at some cost, kept on disk for later runs. An entry is found only
// through the very file that it came from, and is checked block by block as it is used. Nothing
// here reports an error: a cache that does not work costs only time. Any thread may call these,
// but each entry or writer belongs to one at a time.
#pragma once

#include "files/elf_file.h"

#define CACHE_SIZE_VARIABLE "COREWALK_CACHE_MIB"
#define CACHE_BLOCK_SIZE (16 * KIB)

// `folder` exists, or is NULL. The result is NULL for no cache, which all these functions accept.
struct cache *cache_open(const char *folder);
void cache_close(struct cache *cache);

// If entries were added, removes the least recently used until the cache is within its bound.
void cache_trim(struct cache *cache);

struct cache_key {
	uint64_t low, high; // both 0 for a file from memory, which is not cached
};

// `name` tells a file's entries apart. Change it when the layout of their contents changes.
struct cache_key cache_key_of(const struct elf_file *file, const char *name);

// Keeps its bytes mapped until it is closed. NULL if there is none.
struct cache_entry *cache_entry_open(struct cache *cache, struct cache_key key);
void cache_entry_close(struct cache_entry *entry);

// Page-aligned, and not to be trusted until checked. The caller may map other memory in
// their place, and must then check no more.
struct bytes cache_entry_bytes(const struct cache_entry *entry);

// Whether that part is as it was written. A corrupt entry is removed from the cache.
bool cache_entry_check(struct cache_entry *entry, uint64_t offset, uint64_t size);

// Writes an entry of `size` bytes piece by piece. NULL if there is no room for it.
struct cache_writer *cache_writer_open(struct cache *cache, struct cache_key key, size_t size);

// For mapping what has been appended, which starts the file. The writer closes it.
int cache_writer_fd(const struct cache_writer *writer);

// Each piece but the last is a multiple of CACHE_BLOCK_SIZE. After a failure, close the writer.
bool cache_writer_append(struct cache_writer *writer, struct bytes piece);

// The entry appears only if all of it was appended.
void cache_writer_close(struct cache_writer *writer);

// For entries that are used whole: the first opens and checks one, the second writes one.
struct cache_entry *cache_load(struct cache *cache, struct cache_key key);
void cache_save(struct cache *cache, struct cache_key key, struct bytes contents);
