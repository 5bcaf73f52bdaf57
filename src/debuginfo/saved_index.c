#include "debuginfo/saved_index.h"

#include <inttypes.h>
#include <stdio.h>

// An entry is the size of each part, then the parts.
struct header {
	uint64_t sizes[SAVED_INDEX_PARTS];
};

static struct cache_key key_of(const struct saved_index *index)
{
	char name[80];

	snprintf(name, sizeof(name), "%s at %" PRIu64 " in %d", index->name, index->offset,
		 SAVED_INDEX_PARTS);
	return cache_key_of(index->file, name);
}

static void fill_part(const struct saved_part *part, struct bytes bytes)
{
	void *items = must_allocate(malloc(bytes.size));

	memcpy(items, bytes.data, bytes.size);
	memcpy(part->items, &items, sizeof(items));
	*part->count = *part->capacity = bytes.size / part->item_size;
}

bool saved_index_load(struct debuginfo *info, const struct saved_index *index)
{
	struct cache_entry *entry = index->file ? cache_load(info->cache, key_of(index)) : NULL;

	if (!entry)
		return false;

	struct cursor in = cursor_over(cache_entry_bytes(entry), (struct byte_format){ 0 });
	struct bytes first = cursor_take(&in, sizeof(struct header));
	struct bytes parts[SAVED_INDEX_PARTS];
	struct header header = { 0 };

	if (first.data)
		memcpy(&header, first.data, sizeof(header));
	for (size_t i = 0; i < SAVED_INDEX_PARTS; i++)
		parts[i] = cursor_take(&in, header.sizes[i]);
	for (size_t i = 0; i < SAVED_INDEX_PARTS && !in.failed; i++) {
		if (parts[i].size && index->parts[i].items)
			fill_part(&index->parts[i], parts[i]);
	}
	cache_entry_close(entry);
	return !in.failed;
}

void saved_index_save(struct debuginfo *info, const struct saved_index *index)
{
	// Each run has to meet the damage itself, or only the first would tell of it.
	if (!index->file || !info->cache || info->is_damaged)
		return;

	struct header header = { 0 };
	size_t size = sizeof(header);

	for (size_t i = 0; i < SAVED_INDEX_PARTS && index->parts[i].items; i++) {
		header.sizes[i] = *index->parts[i].count * index->parts[i].item_size;
		size += (size_t)header.sizes[i];
	}

	AUTO_FREE uint8_t *contents = must_allocate(malloc(size));
	uint8_t *end = mempcpy(contents, &header, sizeof(header));

	for (size_t i = 0; i < SAVED_INDEX_PARTS; i++) {
		const void *items;

		if (header.sizes[i] == 0)
			continue;
		memcpy(&items, index->parts[i].items, sizeof(items));
		end = mempcpy(end, items, (size_t)header.sizes[i]);
	}
	cache_save(info->cache, key_of(index), (struct bytes){ contents, size });
}
