#include "debuginfo/sections.h"

#include <pthread.h>
#include <sys/mman.h>

#include "debuginfo/inflate.h"

// Below these sizes, inflating is quicker than opening a file, or than starting threads.
#define WORTH_CACHING (16 * KIB)
#define WORTH_THREADS (128 * KIB)

#define HUGE_PAGE_SIZE (2 * MIB)
// How much compressed input may stay resident once it has been read.
#define INPUT_KEPT (8 * MIB)

struct section {
	struct sections *owner;
	bool is_placed;
	struct stored_section source;
	struct cache_key key;
	struct bytes bytes;

	// One of these holds the bytes, unless the file itself does.
	struct cache_entry *entry;
	struct bytes allocation;

	bool is_unchecked; // the bytes are the entry's
	size_t input_dropped;

	// Under the lock.
	bool is_pending, is_damaged;
	size_t ready;
};

// .debug_info is one stream, and most of the work. So one thread does nothing else, while a second
// inflates the other sections and then writes the cache.
struct sections {
	const struct elf_file *file;
	struct cache *cache;
	const struct host *host;
	struct section all[SECTION_COUNT];

	pthread_mutex_t lock;
	pthread_cond_t has_progressed;
	pthread_t threads[2];
	size_t thread_count;
};

const char *section_name(enum section_id id)
{
	static const char *const names[SECTION_COUNT] = {
		[SECTION_INFO] = ".debug_info",
		[SECTION_ARANGES] = ".debug_aranges",
		[SECTION_ABBREV] = ".debug_abbrev",
		[SECTION_ADDR] = ".debug_addr",
		[SECTION_STR_OFFSETS] = ".debug_str_offsets",
		[SECTION_RANGES] = ".debug_ranges",
		[SECTION_RNGLISTS] = ".debug_rnglists",
		[SECTION_LINE_STR] = ".debug_line_str",
		[SECTION_STR] = ".debug_str",
		[SECTION_LINE] = ".debug_line",
		[SECTION_LOC] = ".debug_loc",
		[SECTION_LOCLISTS] = ".debug_loclists",
		[SECTION_TYPES] = ".debug_types",
	};

	return names[id];
}

static void *map_zeros(const void *addr, size_t size)
{
	void *memory = mmap((void *)addr, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | (addr ? MAP_FIXED : 0), -1, 0);

	return must_allocate(memory == MAP_FAILED ? NULL : memory);
}

// Faults on small pages would add a sixth to the time that inflating takes.
static void allocate(struct section *section)
{
	size_t size = section->source.size;
	size_t alignment = size >= HUGE_PAGE_SIZE ? HUGE_PAGE_SIZE : 1;
	size_t padded = roundup(size + 1, alignment);
	uint8_t *memory = map_zeros(NULL, padded + alignment);
	uint8_t *start = memory + (-(uintptr_t)memory & (alignment - 1));

	if (alignment > 1)
		madvise(start, padded, MADV_HUGEPAGE);
	section->allocation = (struct bytes){ memory, padded + alignment };
	section->bytes = (struct bytes){ start, size };
	section->is_pending = true;
}

static bool take_from_cache(struct section *section, enum section_id id)
{
	struct sections *sections = section->owner;

	if (section->source.size < WORTH_CACHING)
		return false;
	section->key = cache_key_of(sections->file, section_name(id));
	section->entry = cache_entry_open(sections->cache, section->key);
	if (!section->entry || cache_entry_bytes(section->entry).size != section->source.size)
		return false;
	section->bytes = cache_entry_bytes(section->entry);
	section->is_unchecked = true;
	return true;
}

// Decides where a section's bytes will be.
static void place(struct sections *sections, enum section_id id)
{
	struct section *section = &sections->all[id];

	section->owner = sections;
	section->is_placed = true;
	if (!inflate_find(sections->file, section_name(id), &section->source))
		return;
	if (section->source.compression == COMPRESSION_INVALID)
		section->is_damaged = true;
	else if (section->source.compression == COMPRESSION_NONE)
		section->bytes = section->source.stored;
	else if (!take_from_cache(section, id))
		allocate(section);
}

static void drop_input(struct section *section, size_t read)
{
	if (section->owner->file->fd < 0 || read - section->input_dropped < INPUT_KEPT)
		return;

	uintptr_t page_size = (uintptr_t)getpagesize();
	uintptr_t input = (uintptr_t)section->source.stored.data;
	uintptr_t start = roundup(input + section->input_dropped, page_size);

	madvise((void *)start, (input + read - start) / page_size * page_size, MADV_DONTNEED);
	section->input_dropped = read;
}

static void announce(void *context, size_t read, size_t written)
{
	struct section *section = context;
	struct sections *sections = section->owner;

	pthread_mutex_lock(&sections->lock);
	section->ready = written;
	pthread_mutex_unlock(&sections->lock);
	pthread_cond_broadcast(&sections->has_progressed);
	if (section == &sections->all[SECTION_INFO] || written > INPUT_KEPT)
		host_progress(sections->host, "inflating debuginfo", written, section->bytes.size);
	drop_input(section, read);
}

static void fill(struct section *section)
{
	struct sections *sections = section->owner;
	bool is_intact = inflate_section(&section->source, (uint8_t *)section->bytes.data, announce,
					 section);

	pthread_mutex_lock(&sections->lock);
	section->is_pending = false;
	section->is_damaged = !is_intact;
	pthread_mutex_unlock(&sections->lock);
	pthread_cond_broadcast(&sections->has_progressed);
}

// Returns how many bytes are there: at least `size`, or SIZE_MAX once the section is finished.
static size_t wait_for(struct section *section, size_t size)
{
	struct sections *sections = section->owner;

	pthread_mutex_lock(&sections->lock);
	while (section->is_pending && section->ready < size)
		pthread_cond_wait(&sections->has_progressed, &sections->lock);

	size_t ready = section->is_pending ? section->ready : SIZE_MAX;

	pthread_mutex_unlock(&sections->lock);
	return ready;
}

// Follows the inflating, and holds the last byte back until the section has proved intact.
static void save(struct section *section)
{
	struct cache_writer *writer =
		cache_writer_open(section->owner->cache, section->key, section->bytes);

	if (!writer)
		return;
	for (size_t ready = 0; (ready = wait_for(section, ready + 1)) != SIZE_MAX;)
		cache_writer_advance(writer, MIN(ready, section->bytes.size - 1));
	if (!section->is_damaged)
		cache_writer_advance(writer, section->bytes.size);
	cache_writer_close(writer);
}

static void *fill_info(void *context)
{
	struct sections *sections = context;

	if (sections->all[SECTION_INFO].allocation.data)
		fill(&sections->all[SECTION_INFO]);
	return NULL;
}

static void *fill_others_and_save(void *context)
{
	struct sections *sections = context;

	for (size_t id = SECTION_INFO + 1; id < BACKTRACE_SECTIONS; id++) {
		if (sections->all[id].allocation.data)
			fill(&sections->all[id]);
	}
	for (size_t id = BACKTRACE_SECTIONS; id-- > 0;) {
		if (sections->all[id].allocation.data)
			save(&sections->all[id]);
	}
	return NULL;
}

static void run(struct sections *sections, void *(*job)(void *), bool on_thread)
{
	if (on_thread &&
	    pthread_create(&sections->threads[sections->thread_count], NULL, job, sections) == 0)
		sections->thread_count++;
	else
		job(sections);
}

struct sections *sections_open(const struct elf_file *file, struct cache *cache,
			       const struct host *host)
{
	struct sections *sections = NEW(struct sections);
	uint64_t pending = 0;

	sections->file = file;
	sections->cache = cache;
	sections->host = host;
	pthread_mutex_init(&sections->lock, NULL);
	pthread_cond_init(&sections->has_progressed, NULL);
	for (enum section_id id = 0; id < BACKTRACE_SECTIONS; id++) {
		place(sections, id);
		if (sections->all[id].is_pending)
			pending += sections->all[id].bytes.size;
	}
	run(sections, fill_info, pending >= WORTH_THREADS);
	run(sections, fill_others_and_save, pending >= WORTH_THREADS);
	return sections;
}

void sections_settle(struct sections *sections)
{
	while (sections && sections->thread_count > 0)
		pthread_join(sections->threads[--sections->thread_count], NULL);
}

void sections_close(struct sections *sections)
{
	if (!sections)
		return;
	sections_settle(sections);
	for (struct section *section = sections->all; section < sections->all + SECTION_COUNT;
	     section++) {
		cache_entry_close(section->entry);
		if (section->allocation.data)
			munmap((void *)section->allocation.data, section->allocation.size);
	}
	pthread_cond_destroy(&sections->has_progressed);
	pthread_mutex_destroy(&sections->lock);
	free(sections);
}

struct bytes sections_peek(struct sections *sections, enum section_id id)
{
	struct section *section = &sections->all[id];

	if (!section->is_placed) {
		place(sections, id);
		if (section->is_pending) {
			fill(section);
			save(section);
		}
		if (section->is_damaged)
			section->bytes = (struct bytes){ 0 };
	}
	return section->bytes;
}

// At the same address, since libdw already points into the blocks that passed their check.
static void replace_corrupt_entry(struct section *section)
{
	map_zeros(section->bytes.data, section->bytes.size);
	section->is_unchecked = false;
	fill(section);
	save(section);
}

struct bytes sections_get(struct sections *sections, enum section_id id, uint64_t offset,
			  uint64_t size)
{
	struct section *section = &sections->all[id];
	struct bytes part = bytes_slice(sections_peek(sections, id), offset, size);

	if (part.size == 0)
		return part;
	if (section->allocation.data)
		wait_for(section, (size_t)offset + part.size);
	else if (section->is_unchecked && !cache_entry_check(section->entry, offset, part.size))
		replace_corrupt_entry(section);
	return part;
}

const char *sections_string(struct sections *sections, enum section_id id, uint64_t offset)
{
	for (uint64_t size = 128;; size *= 4) {
		struct bytes part = sections_get(sections, id, offset, size);

		if (part.size && memchr(part.data, 0, part.size))
			return (const char *)part.data;
		if (part.size < size)
			return NULL;
	}
}

const char *sections_find_damage(struct sections *sections)
{
	for (enum section_id id = 0; sections && id < BACKTRACE_SECTIONS; id++) {
		wait_for(&sections->all[id], SIZE_MAX);
		if (sections->all[id].is_damaged)
			return section_name(id);
	}
	return NULL;
}
