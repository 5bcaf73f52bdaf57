#include "files/place.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/vec.h"

// In one path, as in the kernel.
#define MAX_LINKS 40

void root_init(struct root *root, const char *path)
{
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	*root = (struct root){ path, fd < 0 ? -errno : fd };
}

void root_deinit(struct root *root)
{
	close_indirect(&root->fd);
}

// A path on its way through a root. openat2 could do this, but Linux before 5.6, qemu-user and the
// seccomp profiles of older container runtimes lack it.
struct walk {
	int top;
	VEC(int) folders; // entered below `top`; ".." goes back, so a rename cannot lead outside
	char *path;
	const char *name; // the end of `path`, once all before it is entered
};

static void leave_folders(struct walk *walk, size_t count)
{
	for (; count && walk->folders.count; count--)
		close(walk->folders.items[--walk->folders.count]);
}

static void walk_deinit(struct walk *walk)
{
	leave_folders(walk, SIZE_MAX);
	vec_deinit(&walk->folders);
	free(walk->path);
}

static int walk_folder(const struct walk *walk)
{
	return walk->folders.count ? *vec_last(&walk->folders) : walk->top;
}

// If `name` is a link, puts its target in front of `rest`, which may be NULL.
static bool follow_link(struct walk *walk, const char *name, const char *rest)
{
	char target[PATH_MAX], *path;
	ssize_t length = readlinkat(walk_folder(walk), name, target, sizeof(target));

	if (length <= 0)
		return false;
	if (asprintf(&path, "%.*s%s%s", (int)length, target, rest ? "/" : "", rest ?: "") < 0)
		must_allocate(NULL);
	free(walk->path);
	walk->path = path;
	if (target[0] == '/')
		leave_folders(walk, SIZE_MAX);
	return true;
}

// Returns 0 or a negative errno.
static int enter_folder(struct walk *walk, const char *name)
{
	if (strcmp(name, "..") == 0) {
		leave_folders(walk, 1);
	} else if (name[0] && strcmp(name, ".") != 0) {
		int fd = openat(walk_folder(walk), name,
				O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

		if (fd < 0)
			return -errno;
		vec_push(&walk->folders, fd);
	}
	return 0;
}

// Ends at a name that is no link. Returns 0 or a negative errno.
static int walk_to(struct walk *walk, struct place place)
{
	unsigned links = 0;

	*walk = (struct walk){ .top = place.root->fd, .path = must_allocate(strdup(place.path)) };
	if (walk->top < 0 || strlen(place.path) >= PATH_MAX)
		return walk->top < 0 ? walk->top : -ENAMETOOLONG;
	for (char *rest = walk->path; links <= MAX_LINKS;) {
		const char *name = strsep(&rest, "/");
		int result = rest ? enter_folder(walk, name) : 0;

		if (rest && result == 0)
			continue;
		if (result == -ENOENT || !follow_link(walk, name, rest)) {
			walk->name = name[0] && strcmp(name, "..") != 0 ? name : ".";
			return result;
		}
		links++;
		rest = walk->path;
	}
	return -ELOOP;
}

static int require_regular(int stat_result, const struct stat *status)
{
	if (stat_result < 0)
		return -errno;
	if (S_ISDIR(status->st_mode))
		return -EISDIR;
	return S_ISREG(status->st_mode) ? 0 : -ENODEV;
}

// Leaves in `walk` the folder and the name by which to open the file.
static int find_regular(struct walk *walk, struct place place, struct stat *ret)
{
	*walk = (struct walk){ .top = AT_FDCWD, .name = place.path };

	int result = place.root ? walk_to(walk, place) : 0;
	int flags = place.root ? AT_SYMLINK_NOFOLLOW : 0;

	return result ?: require_regular(fstatat(walk_folder(walk), walk->name, ret, flags), ret);
}

int place_stat(struct place place, struct stat *ret)
{
	CLEANUP(walk_deinit) struct walk walk;

	return find_regular(&walk, place, ret);
}

int place_open(struct place place)
{
	CLEANUP(walk_deinit) struct walk walk;
	struct stat status;
	int result = find_regular(&walk, place, &status);

	if (result < 0)
		return result;

	// Something else may have taken its place since.
	int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | (place.root ? O_NOFOLLOW : 0);
	AUTO_CLOSE int fd = openat(walk_folder(&walk), walk.name, flags);

	return require_regular(fd < 0 ? fd : fstat(fd, &status), &status) ?: take_fd(&fd);
}

static int length_without_final_slashes(const char *path)
{
	size_t length = strlen(path);

	while (length && path[length - 1] == '/')
		length--;
	return (int)length;
}

const char *place_name(struct place place, struct arena *arena)
{
	if (!place.root)
		return place.path;
	return arena_printf(arena, "%.*s/%s", length_without_final_slashes(place.root->path),
			    place.root->path, place.path + strspn(place.path, "/"));
}

const char *path_of_fd(int fd, struct arena *arena)
{
	char link[32], path[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	ssize_t length = readlink(link, path, sizeof(path));

	return length > 0 ? arena_strndup(arena, path, (size_t)length) : "";
}

struct place place_of_file(const struct elf_file *file, const struct root *root,
			   struct arena *arena)
{
	const char *path = file->real_path ?: path_of_fd(file->fd, arena);

	if (root && root->fd >= 0) {
		const char *top = path_of_fd(root->fd, arena);
		size_t length = (size_t)length_without_final_slashes(top);

		if (strncmp(path, top, length) == 0 && path[length] == '/')
			return (struct place){ root, path + length };
	}
	return (struct place){ NULL, path };
}
