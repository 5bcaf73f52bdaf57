#include "cli/run/core_guard.h"

#include <dirent.h>
#include <string.h>
#include <sys/inotify.h>

#include "cli/folders.h"

#define MAX_GUARDED_FOLDERS 2000 // the command may need some of the user's 8,192 watches

static const char *join(struct core_guard *guard, const char *folder, const char *name)
{
	return arena_printf(&guard->arena, "%s/%s", strcmp(folder, "/") == 0 ? "" : folder, name);
}

static bool claim_watch(struct core_guard *guard, const char *name)
{
	if (name[0] == '.' || guard->folder_count >= MAX_GUARDED_FOLDERS)
		return false;
	guard->folder_count++;
	return true;
}

static bool watch_folder(struct core_guard *guard, const char *path)
{
	int watch = inotify_add_watch(guard->events, path, IN_CLOSE_WRITE | IN_CREATE | IN_ONLYDIR);

	if (watch >= 0)
		*map_slot_number(&guard->folders, (uint64_t)watch) = (void *)path;
	return watch >= 0;
}

// Breadth first, so that the limit spares the nearest.
static void watch_tree(struct core_guard *guard, const char *root)
{
	CLEANUP(vec_cleanup) VEC(const char *) queue = { 0 };

	vec_push(&queue, root);
	for (size_t i = 0; i < queue.count; i++) {
		const char *path = queue.items[i];
		DIR *folder = watch_folder(guard, path) ? opendir(path) : NULL;

		if (!folder)
			continue;
		// A new folder can have a core before it has a watch.
		for (const struct dirent *entry; (entry = readdir(folder));) {
			if (entry->d_type != DT_DIR)
				core_search_file(guard->search, path, entry->d_name);
			else if (claim_watch(guard, entry->d_name))
				vec_push(&queue, join(guard, path, entry->d_name));
		}
		closedir(folder);
	}
}

void core_guard_init(struct core_guard *guard, struct core_search *search, const char *root)
{
	*guard = (struct core_guard){ .events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
				      .search = search };
	guard->root = arena_strdup(&guard->arena, root);
	if (guard->events >= 0)
		watch_tree(guard, guard->root);
}

void core_guard_add(struct core_guard *guard, const char *folder)
{
	AUTO_FREE char *path = realpath(folder, NULL);

	if (guard->events >= 0 && path)
		watch_folder(guard, arena_strdup(&guard->arena, path));
}

void core_guard_deinit(struct core_guard *guard)
{
	close_indirect(&guard->events);
	map_deinit(&guard->folders);
	arena_deinit(&guard->arena);
}

static void on_event(struct core_guard *guard, const struct inotify_event *event)
{
	const char *folder = map_get_number(&guard->folders, (uint64_t)event->wd);

	// The folder is gone.
	if ((event->mask & IN_IGNORED) && guard->folder_count)
		guard->folder_count--;
	if (!folder || !event->len)
		return;
	if (event->mask & IN_ISDIR) {
		if (claim_watch(guard, event->name))
			watch_tree(guard, join(guard, folder, event->name));
		return;
	}
	core_search_file(guard->search, folder, event->name);
	guard->created += (event->mask & IN_CREATE) && path_is_below(folder, guard->root) &&
			  core_setup_names_core(guard->search->setup, event->name);
}

void core_guard_read_events(struct core_guard *guard)
{
	_Alignas(struct inotify_event) char buffer[16 * KIB];
	ssize_t size;

	while (guard->events >= 0 && (size = read(guard->events, buffer, sizeof(buffer))) > 0) {
		for (ssize_t at = 0; at < size;) {
			const struct inotify_event *event = (const void *)(buffer + at);

			on_event(guard, event);
			at += (ssize_t)(sizeof(*event) + event->len);
		}
	}
}
