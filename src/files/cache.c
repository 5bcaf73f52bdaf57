#include "files/cache.h"

#include <dirent.h>
#include <fcntl.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/limits.h"
#include "base/vec.h"
#include "files/cache_private.h"

// Part of each key. Raise it with any change to cache_entry.c that older entries do not fit.
#define LAYOUT_VERSION 3

static uint64_t configured_bound(void)
{
	const char *text = getenv(CACHE_SIZE_VARIABLE);

	if (!text || !*text || text[strspn(text, "0123456789")])
		return LIMIT_CACHE_SIZE;
	return MIN(strtoull(text, NULL, 10), UINT32_MAX) * MIB;
}

struct cache *cache_open(const char *folder)
{
	uint64_t bound = configured_bound();
	int fd = folder && bound ? open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

	if (fd < 0)
		return NULL;

	struct cache *cache = NEW(struct cache);

	cache->folder = fd;
	cache->bound = bound;
	return cache;
}

void cache_close(struct cache *cache)
{
	if (!cache)
		return;
	cache_trim(cache);
	close(cache->folder);
	free(cache);
}

struct listed_entry {
	struct entry_name name;
	struct timespec used;
	uint64_t size;
};

static int newest_first(const void *left, const void *right)
{
	const struct listed_entry *a = left, *b = right;

	return a->used.tv_sec != b->used.tv_sec ? COMPARE(b->used.tv_sec, a->used.tv_sec)
						: COMPARE(b->used.tv_nsec, a->used.tv_nsec);
}

static bool list_entry(const struct cache *cache, const char *name, struct listed_entry *ret)
{
	struct stat status;

	if (strspn(name, "0123456789abcdef") != NAME_LENGTH || name[NAME_LENGTH] ||
	    fstatat(cache->folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	*ret = (struct listed_entry){ .used = status.st_mtim, .size = (uint64_t)status.st_size };
	memcpy(ret->name.text, name, NAME_LENGTH);
	return true;
}

void cache_trim(struct cache *cache)
{
	if (!cache || !atomic_exchange(&cache->has_grown, false))
		return;

	AUTO_CLOSE int fd = openat(cache->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	CLEANUP(vec_cleanup) VEC(struct listed_entry) entries = { 0 };
	struct listed_entry entry;
	uint64_t total = 0;

	if (!folder)
		return;
	take_fd(&fd);
	for (const struct dirent *item; (item = readdir(folder));) {
		if (list_entry(cache, item->d_name, &entry))
			vec_push(&entries, entry);
	}
	closedir(folder);
	if (entries.count > 1)
		qsort(entries.items, entries.count, sizeof(entry), newest_first);
	for (size_t i = 0; i < entries.count; i++) {
		total += entries.items[i].size;
		if (total > cache->bound || i >= LIMIT_CACHE_ENTRIES)
			unlinkat(cache->folder, entries.items[i].name.text, 0);
	}
}

// A build-id alone would not do: stripped, damaged and forged files share it. The time of the last
// status change is one that no tool can set back, but newer debuginfod clients advance it each time
// they hand out a download.
struct cache_key cache_key_of(const struct elf_file *file, const char *name)
{
	if (!file->path)
		return (struct cache_key){ 0 };

	const struct stat *status = &file->status;
	struct timespec changed = file->was_downloaded ? status->st_mtim : status->st_ctim;
	const uint64_t identity[] = {
		LAYOUT_VERSION,
		status->st_dev,
		status->st_ino,
		(uint64_t)status->st_size,
		(uint64_t)status->st_mtim.tv_sec,
		(uint64_t)status->st_mtim.tv_nsec,
		(uint64_t)changed.tv_sec,
		(uint64_t)changed.tv_nsec,
		XXH3_64bits(file->build_id.data, file->build_id.size),
		XXH3_64bits(name, strlen(name)),
	};
	XXH128_hash_t hash = XXH3_128bits(identity, sizeof(identity));

	return (struct cache_key){ hash.low64, hash.high64 };
}
