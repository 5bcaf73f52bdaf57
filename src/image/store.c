#include "image/store.h"

#include "base/clock.h"
#include "files/relocate.h"
#include "image/private.h"

// What stays open between cores. An image holds up to three descriptors, and the memory for its
// DWARF goes with the size of that file.
#define MAX_IDLE_IMAGES 128
#define MAX_IDLE_DWARF_SIZE GIB
// An image whose DWARF lacked a part is read anew after this long, in case that has been installed.
#define FLAWED_IMAGE_SECONDS 60

struct entry {
	struct image *image;
	char *key;
	uint64_t last_core; // that used it
	double opened_at;
	bool is_replaced; // its files changed, but the current core may still use it
};

struct image_store {
	struct image_context context;
	VEC(struct entry *) entries;
	struct map by_request;
	uint64_t core_number;
	bool is_between_cores;
};

struct image_store *image_store_open(const struct search_paths *paths, const char *cache_folder,
				     const struct host *host)
{
	struct image_store *store = NEW(struct image_store);

	store->context =
		(struct image_context){ finder_open(paths, host), host, cache_open(cache_folder) };
	return store;
}

static void entry_close(struct entry *entry)
{
	image_close(entry->image);
	free(entry->key);
	free(entry);
}

void image_store_close(struct image_store *store)
{
	if (!store)
		return;
	vec_for_each(entry, &store->entries)
		entry_close(*entry);
	vec_deinit(&store->entries);
	map_deinit(&store->by_request);
	cache_close(store->context.cache);
	finder_close(store->context.finder);
	free(store);
}

struct finder *image_store_finder(struct image_store *store)
{
	return store->context.finder;
}

static struct entry **slot_of(struct image_store *store, const char *key)
{
	return (struct entry **)map_slot(&store->by_request, key, strlen(key));
}

static int compare_latest_first(const void *left, const void *right)
{
	const struct entry *const *a = left, *const *b = right;

	return COMPARE((*b)->last_core, (*a)->last_core);
}

static bool is_spent(const struct entry *entry)
{
	return entry->is_replaced || (entry->image->debug_note &&
				      clock_seconds() - entry->opened_at > FLAWED_IMAGE_SECONDS);
}

static void close_unwanted(struct image_store *store)
{
	size_t count = store->entries.count, kept = 0;
	uint64_t dwarf_size = 0;

	if (count)
		qsort(store->entries.items, count, sizeof(struct entry *), compare_latest_first);
	for (size_t i = 0; i < count; i++) {
		struct entry *entry = store->entries.items[i];
		const struct elf_file *dwarf = entry->image->dwarf_file;

		dwarf_size += dwarf ? dwarf->bytes.size : 0;

		bool has_room = kept < MAX_IDLE_IMAGES && dwarf_size <= MAX_IDLE_DWARF_SIZE;

		if (!is_spent(entry) && (has_room || entry->last_core == store->core_number))
			store->entries.items[kept++] = entry;
		else
			entry_close(entry);
	}
	store->entries.count = kept;
	if (kept == count)
		return;
	map_deinit(&store->by_request);
	vec_for_each(entry, &store->entries)
		*slot_of(store, (*entry)->key) = *entry;
}

void image_store_settle(struct image_store *store)
{
	vec_for_each(entry, &store->entries) {
		if ((*entry)->image->locations)
			image_locations_settle((*entry)->image);
	}
	close_unwanted(store);
	cache_trim(store->context.cache);
	store->core_number++;
	store->is_between_cores = true;
}

// Files of one build-id can differ, so an image answers only the request that it was found for.
static const char *key_of(const struct image_request *request, struct arena *arena)
{
	return arena_printf(arena, "%s %d %s %s", request->arch->name, request->is_executable,
			    arena_hex(arena, request->build_id), request->path ?: "");
}

static struct elf_file *find_binary(struct image_store *store, const struct image_request *request,
				    struct elf_file *earlier, struct arena *arena,
				    const char **ret_note)
{
	AUTO_FREE char *note = NULL;
	struct elf_file *binary =
		finder_find_binary(store->context.finder, request, earlier, &note);

	*ret_note = arena_strdup(arena, note);
	return binary;
}

// Takes over `binary`, which may be NULL.
static struct image *add_image(struct image_store *store, const struct image_request *request,
			       const char *key, struct elf_file *binary)
{
	struct image *image = image_open(&store->context, request, binary);

	if (!binary && !image_debug_file(image) && !image->separate) {
		image_close(image);
		return NULL;
	}

	struct entry *entry = NEW(struct entry);

	*entry = (struct entry){
		.image = image,
		.key = must_allocate(strdup(key)),
		.last_core = store->core_number,
		.opened_at = clock_seconds(),
	};
	vec_push(&store->entries, entry);
	*slot_of(store, key) = entry;
	return image;
}

// Every core repeats the searches, at the cost of a few stat calls, so that it gets what a run of
// its own would get.
struct image *image_store_find(struct image_store *store, const struct image_request *request,
			       struct arena *arena, const char **ret_note)
{
	if (store->is_between_cores)
		finder_refresh(store->context.finder);
	store->is_between_cores = false;

	const char *key = key_of(request, arena);
	struct entry *entry = map_get(&store->by_request, key, strlen(key));
	struct image *known = entry && !entry->is_replaced ? entry->image : NULL;
	struct elf_file *binary =
		find_binary(store, request, known ? known->binary : NULL, arena, ret_note);

	if (known && binary == known->binary) {
		if (image_debug_file_is_current(known)) {
			entry->last_core = store->core_number;
			return known;
		}
		binary = find_binary(store, request, NULL, arena, ret_note);
	}
	if (known)
		entry->is_replaced = true;
	return add_image(store, request, key, binary);
}

struct image *image_from_memory(struct image_store *store, const struct arch *arch,
				struct bytes file)
{
	struct elf_file *binary = elf_file_from_memory(file);

	if (!binary || !elf_file_is_for(binary, arch)) {
		elf_file_close(binary);
		return NULL;
	}
	if (binary->type == ET_REL)
		relocate_object(binary);
	return image_open(&store->context, &(struct image_request){ .arch = arch }, binary);
}

struct image *image_from_eh_frame(struct image_store *store, const struct arch *arch,
				  struct bytes eh_frame, uint64_t addr)
{
	if (!eh_frame.size)
		return NULL;

	struct image *image =
		image_open(&store->context, &(struct image_request){ .arch = arch }, NULL);

	image->bare_eh_frame.size = eh_frame.size;
	image->bare_eh_frame.data = arena_copy(&image->arena, eh_frame.data, eh_frame.size, 1);
	image->bare_eh_frame_addr = addr;
	return image;
}
