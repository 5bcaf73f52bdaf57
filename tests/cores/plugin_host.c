// Crashes under a plugin: HOW PATH. HOW is "once", "twice" (in two namespaces), "as-data" (mapped
// whole besides), "deleted" or "memfd".
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common.h"

typedef void run_function(void (*callback)(void));

static run_function *second;

OWN_FRAME static void fault(void)
{
	*null_pointer = 1;
}

OWN_FRAME static void between(void)
{
	second(fault);
}

static const char *copy_to_memory(int fd)
{
	static char path[32];
	int copy = memfd_create("plugin", 0);

	sendfile(copy, fd, NULL, 1 << 30);
	// gdb would take /proc/self for itself, and hang.
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), copy);
	return path;
}

OWN_FRAME int main(int argc, char **argv)
{
	const char *how = argv[1], *path = argv[2];
	int fd = open(path, O_RDONLY);

	if (strcmp(how, "memfd") == 0)
		path = copy_to_memory(fd);

	run_function *first = dlsym(dlopen(path, RTLD_NOW), "plugin_run");

	if (strcmp(how, "twice") == 0)
		second = dlsym(dlmopen(LM_ID_NEWLM, path, RTLD_NOW), "plugin_run");
	if (strcmp(how, "as-data") == 0) {
		USE(mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0));
		USE(mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0));
	}
	if (strcmp(how, "deleted") == 0)
		unlink(path);
	first(second ? between : fault);
	return 0;
}
