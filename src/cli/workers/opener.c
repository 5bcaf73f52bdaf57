#include "cli/workers/opener.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "cli/workers/channel.h"
#include "files/place.h"

// The user can stop the child, and a network file system can stall it.
#define MAX_OPEN_MS 60000

static int open_as(const char *path, const struct identity *user)
{
	struct error error;
	struct stat status;
	int fd = identity_assume(user, &error) ? place_open((struct place){ .path = path }) : -1;
	bool is_program = fd >= 0 && fstat(fd, &status) == 0 && (status.st_mode & S_IXUSR) &&
			  (status.st_uid == user->uid || status.st_uid == 0);

	return is_program ? fd : -EACCES;
}

int opener_open_program(const char *path, const struct identity *user)
{
	AUTO_CLOSE int channel = -1;
	pid_t pid = channel_fork(&channel);
	int answer, fd = -1;

	if (pid < 0)
		return -EACCES;
	if (pid == 0) {
		channel_answer(channel, open_as(path, user));
		_exit(0);
	}
	if (poll(&(struct pollfd){ .fd = channel, .events = POLLIN }, 1, MAX_OPEN_MS) > 0)
		channel_receive(channel, &answer, sizeof(answer), &fd, 1);
	kill(pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return fd >= 0 ? fd : -EACCES;
}
