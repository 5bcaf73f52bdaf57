// usage: hold FILE
// Stops whoever opens the file, for as long as this program lives. Prints "ready", and then the
// pid of each process that it has stopped.
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/fanotify.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int fd = fanotify_init(FAN_CLASS_CONTENT, O_RDONLY);
	struct fanotify_event_metadata event;

	if (argc != 2 || fanotify_mark(fd, FAN_MARK_ADD, FAN_OPEN_PERM, AT_FDCWD, argv[1]) < 0)
		err(1, "cannot watch the file");
	dprintf(STDOUT_FILENO, "ready\n");
	while (read(fd, &event, sizeof(event)) > 0)
		dprintf(STDOUT_FILENO, "%d\n", event.pid);
	return 1;
}
