#include "files/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/map.h"
#include "base/vec.h"
#include "files/elf_file.h"

// An index is kept for this many times as long as it took to make.
#define TREE_LIFE_FACTOR 50
// Reading build-ids is nearly all system calls and waiting for the disk, so threads share it.
#define READER_COUNT 4
#define FILES_PER_TURN 512

struct reader {
	struct tree *tree;
	pthread_t thread;
	bool has_thread;
	struct arena arena; // for the build-ids that it read
};

struct tree {
	const struct host *host;
	struct arena arena;
	VEC(struct tree_file) files;
	struct map by_name, by_id;
	bool has_ids;
	struct reader readers[READER_COUNT];
	atomic_size_t next_to_read;
	size_t entry_count;
	double made_at, cost; // in seconds
};

struct listing {
	struct tree *tree;
	VEC(const char *) folders; // to be listed, in turn
	struct map visited;
};

static bool is_worth_listing(struct listing *listing, int fd)
{
	struct stat status;
	struct statfs system;

	if (fstat(fd, &status) < 0 || fstatfs(fd, &system) < 0)
		return false;
	// A link can lead there, and reading their files can have effects.
	if (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC)
		return false;

	uint64_t key[] = { status.st_dev, status.st_ino };
	void **visited = map_slot(&listing->visited, key, sizeof(key));
	bool is_new = !*visited;

	*visited = listing;
	return is_new;
}

static void add_entry(struct listing *listing, int fd, const char *folder,
		      const struct dirent *entry)
{
	struct tree *tree = listing->tree;
	unsigned type = entry->d_type;
	struct stat status;

	if ((type == DT_LNK || type == DT_UNKNOWN) && fstatat(fd, entry->d_name, &status, 0) == 0)
		type = IFTODT(status.st_mode);
	if ((type != DT_REG && type != DT_DIR) || ++tree->entry_count > LIMIT_TREE_ENTRIES)
		return;

	char *path = arena_alloc(&tree->arena, strlen(folder) + strlen(entry->d_name) + 2, 1);
	char *end = stpcpy(path, folder);

	if (end[-1] != '/')
		*end++ = '/';
	stpcpy(end, entry->d_name);
	if (type == DT_DIR)
		vec_push(&listing->folders, path);
	else
		vec_push(&tree->files, (struct tree_file){ .path = path });
}

static int is_child(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int compare_names(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

static void list_folder(struct listing *listing, const char *folder)
{
	AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_FREE struct dirent **entries = NULL;

	if (fd < 0 || !tree_is_complete(listing->tree) || !is_worth_listing(listing, fd))
		return;

	int count = scandirat(fd, ".", &entries, is_child, compare_names);

	for (int i = 0; i < count; i++) {
		add_entry(listing, fd, folder, entries[i]);
		free(entries[i]);
	}
	host_progress(listing->tree->host, "listing the folders to search", 0, 0);
}

struct tree *tree_open(const char *const *folders, size_t count, const struct host *host)
{
	struct tree *tree = NEW(struct tree);
	struct listing listing = { .tree = tree };

	tree->host = host;
	tree->made_at = clock_seconds();
	for (size_t i = 0, next = 0; i < count; i++) {
		vec_push(&listing.folders, folders[i]);
		while (next < listing.folders.count)
			list_folder(&listing, listing.folders.items[next++]);
	}
	vec_deinit(&listing.folders);
	map_deinit(&listing.visited);

	for (size_t i = tree->files.count; i-- > 0;) {
		struct tree_file *file = &tree->files.items[i];
		const char *name = basename(file->path);
		void **first = map_slot(&tree->by_name, name, strlen(name));

		file->next_with_name = *first;
		*first = file;
	}
	tree->cost = clock_seconds() - tree->made_at;
	return tree;
}

void tree_close(struct tree *tree)
{
	if (!tree)
		return;
	vec_deinit(&tree->files);
	map_deinit(&tree->by_name);
	map_deinit(&tree->by_id);
	for (size_t i = 0; i < READER_COUNT; i++)
		arena_deinit(&tree->readers[i].arena);
	arena_deinit(&tree->arena);
	free(tree);
}

struct tree_file *tree_files_named(struct tree *tree, const char *name)
{
	return map_get(&tree->by_name, name, strlen(name));
}

// Closes `file`, which may be NULL.
static struct bytes keep_build_id(struct elf_file *file, struct arena *arena)
{
	struct bytes id = { 0 };

	if (file)
		id = file->build_id.size ? file->build_id : file->go_id;
	if (id.size)
		id.data = arena_copy(arena, id.data, id.size, 1);
	elf_file_close(file);
	return id;
}

static struct bytes read_build_id(const char *path, struct arena *arena)
{
	// The listing showed a regular file, and asking again would double the system calls.
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	uint8_t head[2048];
	ssize_t size = fd < 0 ? -1 : pread(fd, head, sizeof(head), 0);

	if (size < SELFMAG || memcmp(head, ELFMAG, SELFMAG) != 0)
		return (struct bytes){ 0 };

	struct elf_file *start = elf_file_from_memory((struct bytes){ head, (size_t)size });
	// Object files, which fill build trees, have no program headers. Nor has what dwz writes,
	// but its note comes first.
	GElf_Phdr segment;
	bool is_object = start && !elf_file_segment_at(start, 0, &segment) &&
			 !memmem(head, (size_t)size, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU));
	struct bytes id = keep_build_id(start, arena);

	return id.size || is_object ? id : keep_build_id(elf_file_open(take_fd(&fd), path), arena);
}

static void read_once(struct tree_file *file, struct arena *arena)
{
	if (!file->was_read)
		file->build_id = read_build_id(file->path, arena);
	file->was_read = true;
}

struct bytes tree_file_build_id(struct tree *tree, struct tree_file *file)
{
	read_once(file, &tree->arena);
	return file->build_id;
}

static void *read_in_turns(void *argument)
{
	struct reader *reader = argument;
	struct tree *tree = reader->tree;
	size_t count = tree->files.count, first;

	while ((first = atomic_fetch_add(&tree->next_to_read, FILES_PER_TURN)) < count) {
		for (size_t i = first; i < MIN(first + FILES_PER_TURN, count); i++)
			read_once(&tree->files.items[i], &reader->arena);
		host_progress(tree->host, "reading build-ids", first, count);
	}
	return NULL;
}

static void read_all(struct tree *tree)
{
	for (size_t i = 0; i < READER_COUNT; i++) {
		struct reader *reader = &tree->readers[i];

		reader->tree = tree;
		reader->has_thread =
			i > 0 && tree->files.count > i * FILES_PER_TURN &&
			pthread_create(&reader->thread, NULL, read_in_turns, reader) == 0;
	}
	read_in_turns(&tree->readers[0]);
	for (size_t i = 0; i < READER_COUNT; i++) {
		if (tree->readers[i].has_thread)
			pthread_join(tree->readers[i].thread, NULL);
	}
}

static void index_build_ids(struct tree *tree)
{
	double start = clock_seconds();

	read_all(tree);
	for (size_t i = tree->files.count; i-- > 0;) {
		struct tree_file *file = &tree->files.items[i];

		if (file->build_id.size) {
			void **first =
				map_slot(&tree->by_id, file->build_id.data, file->build_id.size);

			file->next_with_id = *first;
			*first = file;
		}
	}
	tree->has_ids = true;
	tree->cost += clock_seconds() - start;
}

const struct tree_file *tree_files_with_id(struct tree *tree, struct bytes build_id)
{
	if (!tree->has_ids)
		index_build_ids(tree);
	return map_get(&tree->by_id, build_id.data, build_id.size);
}

bool tree_is_complete(const struct tree *tree)
{
	return tree->entry_count <= LIMIT_TREE_ENTRIES;
}

bool tree_is_stale(const struct tree *tree)
{
	return clock_seconds() - tree->made_at > TREE_LIFE_FACTOR * tree->cost;
}
