#include "files/place.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>

// openat2 fails with EAGAIN when any rename on the machine races with a "..".
#define LIMIT_OPEN_ATTEMPTS 64

void root_init(struct root *root, const char *path)
{
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	*root = (struct root){ path, fd < 0 ? -errno : fd };
}

void root_deinit(struct root *root)
{
	close_indirect(&root->fd);
}

static int open_with(struct place place, int flags)
{
	struct open_how how = { .flags = (unsigned)(flags | O_CLOEXEC),
				.resolve = RESOLVE_IN_ROOT };
	int fd = -1;

	if (place.root && place.root->fd < 0)
		return place.root->fd;
	for (int attempt = 0; attempt < LIMIT_OPEN_ATTEMPTS; attempt++) {
		fd = place.root ? (int)syscall(SYS_openat2, place.root->fd, place.path, &how,
					       sizeof(how))
				: open(place.path, flags | O_CLOEXEC);
		if (fd >= 0 || errno != EAGAIN)
			break;
	}
	return fd < 0 ? -errno : fd;
}

static int require_regular(int stat_result, const struct stat *status)
{
	if (stat_result < 0)
		return -errno;
	if (S_ISDIR(status->st_mode))
		return -EISDIR;
	return S_ISREG(status->st_mode) ? 0 : -ENODEV;
}

int place_stat(struct place place, struct stat *ret)
{
	if (!place.root)
		return require_regular(stat(place.path, ret), ret);

	AUTO_CLOSE int fd = open_with(place, O_PATH);

	return fd < 0 ? fd : require_regular(fstat(fd, ret), ret);
}

int place_open(struct place place)
{
	struct stat status;
	int result = place_stat(place, &status);

	if (result < 0)
		return result;

	// Something else may have taken its place since.
	AUTO_CLOSE int fd = open_with(place, O_RDONLY | O_NONBLOCK | O_NOCTTY);

	result = fd < 0 ? fd : require_regular(fstat(fd, &status), &status);
	return result < 0 ? result : take_fd(&fd);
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

static const char *path_of_fd(int fd, struct arena *arena)
{
	char link[32], path[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	ssize_t length = readlink(link, path, sizeof(path));

	return length > 0 ? arena_strndup(arena, path, (size_t)length) : "";
}

struct place place_of_fd(int fd, const struct root *root, struct arena *arena)
{
	const char *path = path_of_fd(fd, arena);

	if (root && root->fd >= 0) {
		const char *top = path_of_fd(root->fd, arena);
		size_t length = (size_t)length_without_final_slashes(top);

		if (strncmp(path, top, length) == 0 && path[length] == '/')
			return (struct place){ root, path + length };
	}
	return (struct place){ NULL, path };
}
