// A process that is large in one way: WHAT COUNT. WHAT is "heap" (MiB that do not compress to
// nothing), "threads" or "mappings" (of this file, as data).
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

static pthread_barrier_t started;

OWN_FRAME static void *idle(void *unused)
{
	pthread_barrier_wait(&started);
	for (;;)
		pause();
}

static void fill_heap(size_t size)
{
	unsigned *heap = malloc(size);

	for (size_t i = 0; i < size / sizeof(*heap); i += 64)
		heap[i] = i * 2654435761U;
	USE(heap);
}

static void start_threads(long count)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 256 << 10);
	pthread_barrier_init(&started, NULL, count + 1);
	for (long i = 0; i < count; i++) {
		if (pthread_create(&thread, &attributes, idle, NULL))
			exit(1);
	}
	pthread_barrier_wait(&started);
}

static void map_file(const char *path, long count)
{
	int fd = open(path, O_RDONLY);

	for (long i = 0; i < count; i++)
		USE(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, i < 100 ? 0 : 4096));
}

OWN_FRAME static void fault(void)
{
	*null_pointer = 1; // at: fault
}

OWN_FRAME int main(int argc, char **argv)
{
	long count = atol(argv[2]);

	if (strcmp(argv[1], "mappings") == 0)
		map_file(argv[0], count);
	if (strcmp(argv[1], "heap") == 0)
		fill_heap(count << 20);
	start_threads(strcmp(argv[1], "threads") == 0 ? count : 2);
	fault();
	return 0;
}
