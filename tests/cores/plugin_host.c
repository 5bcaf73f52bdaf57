// Crashes under a plugin: HOW PATH. HOW is "once", "twice" (in two namespaces), "as-data" (mapped
// whole besides), "deleted", "memfd" or "remapped" (run from a second mapping of its code).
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

// The plugin is small, and its code lies at the same offset in the file as in memory.
static run_function *remap(run_function *function, int fd)
{
	Dl_info loaded;

	dladdr(function, &loaded);

	size_t offset = (char *)function - (char *)loaded.dli_fbase,
	       within = offset % getpagesize();
	char *page = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, offset - within);

	return (run_function *)(page + within);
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
	if (strcmp(how, "remapped") == 0)
		first = remap(first, fd);
	if (strcmp(how, "deleted") == 0)
		unlink(path);
	first(second ? between : fault);
	return 0;
}
