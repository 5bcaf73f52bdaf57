#include "cli/watch/durable.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "cli/input.h"

#define STAGED_NAME ".staged"

bool durable_stage(int folder, struct bytes content)
{
	unlinkat(folder, STAGED_NAME, 0);

	AUTO_CLOSE int fd =
		openat(folder, STAGED_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0 && write_fully(fd, content) && fsync(fd) == 0)
		return true;

	int cause = errno;

	unlinkat(folder, STAGED_NAME, 0);
	errno = cause;
	return false;
}

bool durable_commit(int folder, const char *name)
{
	return renameat(folder, STAGED_NAME, folder, name) == 0 && fsync(folder) == 0;
}
