// Reads and writes the cache's files.

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <isa-l/crc64.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <time.h>

#include "files/cache_private.h"

// An entry is its contents, a checksum for each block, and a trailer. The checksums cover the
// key and the size, so neither another entry nor another layout passes for it.

struct trailer {
	uint64_t size, checksum;
};

struct cache_entry {
	struct cache *cache;
	struct cache_key key;
	struct bytes mapping, contents;
	bool *is_checked; // by block
};

struct cache_writer {
	struct cache *cache;
	struct cache_key key;
	int fd;
	bool is_named;
	size_t size, written;
	uint64_t *checksums; // with room for the trailer
};

static bool is_usable(const struct cache *cache, struct cache_key key)
{
	return cache && (key.low || key.high);
}

static struct entry_name name_of(struct cache_key key)
{
	struct entry_name name;

	snprintf(name.text, sizeof(name.text), "%016" PRIx64 "%016" PRIx64, key.high, key.low);
	return name;
}

static void remove_entry(const struct cache *cache, struct cache_key key)
{
	struct entry_name name = name_of(key);

	unlinkat(cache->folder, name.text, 0);
}

static uint64_t blocks_in(uint64_t size)
{
	return howmany(size, CACHE_BLOCK_SIZE);
}

static uint64_t file_size_for(uint64_t size)
{
	return size + blocks_in(size) * sizeof(uint64_t) + sizeof(struct trailer);
}

static uint64_t checksum_of(struct cache_key key, uint64_t size, uint64_t block, struct bytes bytes)
{
	const uint64_t place[] = { key.low, key.high, size, block };

	return crc64_ecma_refl(crc64_ecma_refl(0, (const uint8_t *)place, sizeof(place)),
			       bytes.data, bytes.size);
}

static struct bytes block_of(struct bytes bytes, uint64_t block)
{
	return bytes_slice(bytes, block * CACHE_BLOCK_SIZE, CACHE_BLOCK_SIZE);
}

static struct trailer trailer_for(struct cache_key key, uint64_t size)
{
	return (struct trailer){ size, checksum_of(key, size, UINT64_MAX, (struct bytes){ 0 }) };
}

// Eviction needs no finer order than this, and each write costs a warm run a few percent.
#define USE_STAMP_SECONDS 60

// Also marks the entry as used, by writing its trailer again: a confined worker may not set times.
static bool read_trailer(int fd, struct cache_key key, uint64_t *ret_size)
{
	struct stat status;
	struct trailer found;

	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return false;

	off_t offset = status.st_size - (off_t)sizeof(found);

	if (pread(fd, &found, sizeof(found), offset) != sizeof(found) ||
	    found.checksum != trailer_for(key, found.size).checksum || found.size > SIZE_MAX / 2 ||
	    file_size_for(found.size) != (uint64_t)status.st_size)
		return false;
	if (time(NULL) - status.st_mtime > USE_STAMP_SECONDS) {
		UNUSED ssize_t fails_if_read_only = pwrite(fd, &found, sizeof(found), offset);
	}

	*ret_size = found.size;
	return true;
}

static int open_entry_file(const struct cache *cache, struct cache_key key)
{
	const int flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
	struct entry_name name = name_of(key);
	int fd = openat(cache->folder, name.text, O_RDWR | flags);

	return fd >= 0 || errno == ENOENT ? fd : openat(cache->folder, name.text, O_RDONLY | flags);
}

struct cache_entry *cache_entry_open(struct cache *cache, struct cache_key key)
{
	AUTO_CLOSE int fd = is_usable(cache, key) ? open_entry_file(cache, key) : -1;
	uint64_t size;

	if (fd < 0)
		return NULL;
	if (!read_trailer(fd, key, &size)) {
		remove_entry(cache, key);
		return NULL;
	}

	size_t file_size = (size_t)file_size_for(size);
	const uint8_t *data = mmap(NULL, file_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (data == MAP_FAILED)
		return NULL;

	struct cache_entry *entry = NEW(struct cache_entry);

	*entry = (struct cache_entry){
		.cache = cache,
		.key = key,
		.mapping = { data, file_size },
		.contents = { data, (size_t)size },
		.is_checked = NEW_ARRAY(bool, (size_t)blocks_in(size)),
	};
	return entry;
}

void cache_entry_close(struct cache_entry *entry)
{
	if (!entry)
		return;
	munmap((void *)entry->mapping.data, entry->mapping.size);
	free(entry->is_checked);
	free(entry);
}

struct bytes cache_entry_bytes(const struct cache_entry *entry)
{
	return entry->contents;
}

bool cache_entry_check(struct cache_entry *entry, uint64_t offset, uint64_t size)
{
	const uint8_t *checksums = entry->contents.data + entry->contents.size;

	size = bytes_slice(entry->contents, offset, size).size;
	for (uint64_t block = offset / CACHE_BLOCK_SIZE; size && block < blocks_in(offset + size);
	     block++) {
		if (entry->is_checked[block])
			continue;

		uint64_t checksum = checksum_of(entry->key, entry->contents.size, block,
						block_of(entry->contents, block));

		if (memcmp(checksums + block * sizeof(checksum), &checksum, sizeof(checksum)) !=
		    0) {
			remove_entry(entry->cache, entry->key);
			return false;
		}
		entry->is_checked[block] = true;
	}
	return true;
}

// Never takes more than half of what the disk has left.
static bool has_room(const struct cache *cache, uint64_t size)
{
	struct statvfs disk;

	if (size > cache->bound)
		return false;
	return fstatvfs(cache->folder, &disk) < 0 || disk.f_blocks == 0 ||
	       size <= (uint64_t)disk.f_bavail * disk.f_frsize / 2;
}

struct cache_writer *cache_writer_open(struct cache *cache, struct cache_key key, size_t size)
{
	if (!is_usable(cache, key) || !has_room(cache, file_size_for(size)))
		return NULL;

	struct entry_name name = name_of(key);
	int fd = openat(cache->folder, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
	bool is_named = fd < 0;

	// NFS has no unnamed files. There an unfinished entry is a corrupt one, which is harmless.
	if (is_named)
		fd = openat(cache->folder, name.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return NULL;

	struct cache_writer *writer = NEW(struct cache_writer);

	*writer = (struct cache_writer){
		.cache = cache,
		.key = key,
		.fd = fd,
		.is_named = is_named,
		.size = size,
		.checksums = must_allocate(malloc((size_t)file_size_for(size) - size)),
	};
	return writer;
}

int cache_writer_fd(const struct cache_writer *writer)
{
	return writer->fd;
}

// A regular file takes less than it is given only when there is no more room.
static bool append(struct cache_writer *writer, const void *data, size_t size)
{
	return write(writer->fd, data, size) == (ssize_t)size;
}

bool cache_writer_append(struct cache_writer *writer, struct bytes piece)
{
	if (!writer || !append(writer, piece.data, piece.size))
		return false;
	for (uint64_t i = 0, first = blocks_in(writer->written); i < blocks_in(piece.size); i++)
		writer->checksums[first + i] =
			checksum_of(writer->key, writer->size, first + i, block_of(piece, i));
	writer->written += piece.size;
	return true;
}

static bool publish(struct cache_writer *writer)
{
	size_t size = writer->size;
	struct trailer trailer = trailer_for(writer->key, size);
	struct entry_name name = name_of(writer->key);
	char unnamed[32];

	memcpy(writer->checksums + blocks_in(size), &trailer, sizeof(trailer));
	if (!append(writer, writer->checksums, (size_t)file_size_for(size) - size))
		return false;
	snprintf(unnamed, sizeof(unnamed), "/proc/self/fd/%d", writer->fd);
	return writer->is_named ||
	       linkat(AT_FDCWD, unnamed, writer->cache->folder, name.text, AT_SYMLINK_FOLLOW) == 0;
}

void cache_writer_close(struct cache_writer *writer)
{
	if (!writer)
		return;
	if (writer->written == writer->size && publish(writer))
		atomic_store(&writer->cache->has_grown, true);
	else if (writer->is_named)
		remove_entry(writer->cache, writer->key);
	close(writer->fd);
	free(writer->checksums);
	free(writer);
}

struct cache_entry *cache_load(struct cache *cache, struct cache_key key)
{
	struct cache_entry *entry = cache_entry_open(cache, key);

	if (!entry || cache_entry_check(entry, 0, entry->contents.size))
		return entry;
	cache_entry_close(entry);
	return NULL;
}

void cache_save(struct cache *cache, struct cache_key key, struct bytes contents)
{
	struct cache_writer *writer = cache_writer_open(cache, key, contents.size);

	cache_writer_append(writer, contents);
	cache_writer_close(writer);
}
