#include "cli/watch/wakeup.h"

#include <glob.h>
#include <poll.h>
#include <sys/inotify.h>

// A host that logs all the time has its journal opened no more often than this.
#define MAX_LOOK_INTERVAL_US 1000000
// A journal folder may be made, or mounted over, where nothing is watched.
#define MAX_SLEEP_MS 60000

int wakeup_open(void)
{
	int fd = inotify_init1(IN_CLOEXEC);
	glob_t folders;

	if (fd < 0 || glob("/{run,var}/log/journal{,/*}", GLOB_BRACE, NULL, &folders) != 0)
		return fd;
	for (size_t i = 0; i < folders.gl_pathc; i++)
		inotify_add_watch(fd, folders.gl_pathv[i], IN_MODIFY | IN_CREATE | IN_ONLYDIR);
	globfree(&folders);
	return fd;
}

void wakeup_wait(int fd)
{
	usleep(MAX_LOOK_INTERVAL_US);
	if (fd >= 0)
		poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, MAX_SLEEP_MS);
}
