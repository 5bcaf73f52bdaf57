#include "debuginfo/sections.h"

#include <pthread.h>
#include <sys/mman.h>

#include "debuginfo/inflate.h"

// Below these sizes, inflating is quicker than opening a file, or than starting threads.
#define WORTH_CACHING (16 * KIB)
#define WORTH_THREADS (128 * KIB)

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

	bool is_unchecked;	     // the bytes are the entry's
	struct cache_writer *writer; // whose file they are mapped from
	size_t input_dropped;

	// Under the lock.
	bool is_pending, is_damaged;
	size_t ready;
};

// .debug_info is one stream, and most of the work. It has one thread, and the others a second.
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

// Puts writable memory in the place of a section's bytes, from a page-aligned offset on.
static void move_to_memory(struct section *section, size_t offset)
{
	const uint8_t *start = section->bytes.data + offset;
	size_t size = section->bytes.size - offset;

	map_zeros(start, size);
	// Faults on small pages would add a sixth to the time that inflating takes.
	madvise((void *)start, size, MADV_HUGEPAGE);
}

// The section is inflated into its cache entry and read from there, so memory holds it only once.
static void allocate(struct section *section)
{
	size_t size = section->source.size;
	void *memory = map_zeros(NULL, size + 1);

	section->allocation = (struct bytes){ memory, size + 1 };
	section->bytes = (struct bytes){ memory, size };
	section->is_pending = true;
	section->writer = cache_writer_open(section->owner->cache, section->key, size);
	if (section->writer && mmap(memory, size, PROT_READ, MAP_PRIVATE | MAP_FIXED,
				    cache_writer_fd(section->writer), 0) != MAP_FAILED)
		return;
	cache_writer_close(section->writer);
	section->writer = NULL;
	move_to_memory(section, 0);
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
	if (!section->owner->file->path || read - section->input_dropped < INPUT_KEPT)
		return;

	uintptr_t page_size = (uintptr_t)getpagesize();
	uintptr_t input = (uintptr_t)section->source.stored.data;
	uintptr_t start = roundup(input + section->input_dropped, page_size);

	madvise((void *)start, (input + read - start) / page_size * page_size, MADV_DONTNEED);
	section->input_dropped = read;
}

static void stop_writing(struct section *section)
{
	if (section->writer && section->ready < section->bytes.size)
		move_to_memory(section, section->ready);
	cache_writer_close(section->writer);
	section->writer = NULL;
}

static void store_piece(void *context, struct bytes piece, size_t read)
{
	struct section *section = context;
	struct sections *sections = section->owner;

	if (!cache_writer_append(section->writer, piece)) {
		stop_writing(section);
		memcpy((uint8_t *)section->bytes.data + section->ready, piece.data, piece.size);
	}
	pthread_mutex_lock(&sections->lock);
	section->ready += piece.size;
	pthread_mutex_unlock(&sections->lock);
	pthread_cond_broadcast(&sections->has_progressed);
	if (section == &sections->all[SECTION_INFO] || section->ready > INPUT_KEPT)
		host_progress(sections->host, "inflating debuginfo", section->ready,
			      section->bytes.size);
	drop_input(section, read);
}

static void fill(struct section *section)
{
	struct sections *sections = section->owner;
	bool is_intact = inflate_pieces(&section->source, store_piece, section);

	stop_writing(section);
	pthread_mutex_lock(&sections->lock);
	section->is_pending = false;
	section->is_damaged = !is_intact;
	pthread_mutex_unlock(&sections->lock);
	pthread_cond_broadcast(&sections->has_progressed);
}

static void wait_for(struct section *section, size_t size)
{
	struct sections *sections = section->owner;

	pthread_mutex_lock(&sections->lock);
	while (section->is_pending && section->ready < size)
		pthread_cond_wait(&sections->has_progressed, &sections->lock);
	pthread_mutex_unlock(&sections->lock);
}

static void *fill_info(void *context)
{
	struct sections *sections = context;

	if (sections->all[SECTION_INFO].allocation.data)
		fill(&sections->all[SECTION_INFO]);
	return NULL;
}

static void *fill_others(void *context)
{
	struct sections *sections = context;

	for (size_t id = SECTION_INFO + 1; id < BACKTRACE_SECTIONS; id++) {
		if (sections->all[id].allocation.data)
			fill(&sections->all[id]);
	}
	return NULL;
}

static void start(struct sections *sections, enum section_id first, enum section_id end,
		  void *(*job)(void *))
{
	uint64_t pending = 0;

	for (enum section_id id = first; id < end; id++) {
		place(sections, id);
		if (sections->all[id].is_pending)
			pending += sections->all[id].bytes.size;
	}
	if (pending >= WORTH_THREADS &&
	    pthread_create(&sections->threads[sections->thread_count], NULL, job, sections) == 0)
		sections->thread_count++;
	else
		job(sections);
}

struct sections *sections_open(const struct elf_file *file, struct cache *cache,
			       const struct host *host)
{
	struct sections *sections = NEW(struct sections);

	sections->file = file;
	sections->cache = cache;
	sections->host = host;
	pthread_mutex_init(&sections->lock, NULL);
	pthread_cond_init(&sections->has_progressed, NULL);
	start(sections, SECTION_INFO, SECTION_INFO + 1, fill_info);
	start(sections, SECTION_INFO + 1, BACKTRACE_SECTIONS, fill_others);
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
		if (section->is_pending)
			fill(section);
		if (section->is_damaged)
			section->bytes = (struct bytes){ 0 };
	}
	return section->bytes;
}

// At the same address, since libdw already points into the blocks that passed their check.
static void replace_corrupt_entry(struct section *section)
{
	move_to_memory(section, 0);
	section->is_unchecked = false;
	fill(section);
	if (!section->is_damaged)
		cache_save(section->owner->cache, section->key, section->bytes);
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
