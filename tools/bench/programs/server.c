// A server that can be made large in each dimension, and then dies of one of four bugs:
// server [threads=N] [depth=N] [mappings=N] [modules=N] [heap=MIB] [bug=0..3]
// The modules are ./0.so, ./1.so and so on, and the stack that crashes passes through them all.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../../tests/cores/common.h"
#include "relay.h"

#define PAGE 4096

struct request {
	long id;
	const char *path;
	void (*finish)(const struct request *request);
};

static sem_t waiting;

static void require(int holds)
{
	if (!holds) {
		perror("server");
		exit(1);
	}
}

static long option(char **arguments, const char *prefix)
{
	for (; *arguments; arguments++) {
		if (strncmp(*arguments, prefix, strlen(prefix)) == 0)
			return atol(*arguments + strlen(prefix));
	}
	return 0;
}

static void route(const struct request *request, long hops);

INLINED void authorize(const struct request *request, long hops)
{
	route(request, hops - 1);
	USE(request);
}

OWN_FRAME static void route(const struct request *request, long hops)
{
	if (hops > 0)
		authorize(request, hops);
	else
		request->finish(request);
	USE(hops);
}

OWN_FRAME static void await_reply(const struct request *request)
{
	USE(request);
	sem_post(&waiting);
	for (;;)
		pause();
}

OWN_FRAME static void fail(const struct request *request)
{
	if (request->id == 0)
		*null_pointer = 1;
	if (request->id == 1)
		abort();
	if (request->id == 2)
		USE(request->id / (long)null_pointer);
	__builtin_trap();
}

static void *serve(void *id)
{
	struct request request = { (long)id, "/orders", await_reply };

	route(&request, 16 + request.id % 29);
	return NULL;
}

static void start_threads(long count)
{
	pthread_attr_t attributes;
	pthread_t thread;

	sem_init(&waiting, 0, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 << 10);
	for (long id = 0; id < count; id++) {
		require(pthread_create(&thread, &attributes, serve, (void *)id) == 0);
		sem_wait(&waiting);
	}
	usleep(20000); // for the last one to reach pause()
}

// The path is short because the kernel drops a list of mapped files that exceeds 4 MiB.
static void add_mappings(long count)
{
	int fd = open("/bin/sh", O_RDONLY);

	while (count--)
		require(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, PAGE) != MAP_FAILED);
}

// Records with a random key compress to about a quarter, which is usual for a heap.
static void fill_heap(long mebibytes)
{
	struct record {
		struct record *next;
		uint64_t key, size, flags;
	} *records = malloc((mebibytes << 20) + 1);

	require(records != NULL);
	for (size_t i = 0; i < (mebibytes << 20) / sizeof(*records); i++)
		records[i] = (struct record){ records, random() << 31 | random(), i % 48, 1 };
	USE(records);
}

OWN_FRAME static void dispatch(const struct relay *last)
{
	char **arguments = last->context;
	struct request request = { option(arguments, "bug="), "/checkout", fail };

	route(&request, 5 + option(arguments, "depth="));
}

int main(int argc, char **argv)
{
	char **arguments = argv + (argc > 0);
	long modules = option(arguments, "modules=");
	struct relay *relays = calloc(modules + 1, sizeof(*relays));

	for (long i = 0; i < modules; i++) {
		char path[32];

		snprintf(path, sizeof(path), "./%ld.so", i);
		relays[i].call = dlsym(dlopen(path, RTLD_NOW), "pass_on");
		require(relays[i].call != NULL);
	}
	relays[modules] = (struct relay){ dispatch, arguments };
	add_mappings(option(arguments, "mappings="));
	fill_heap(option(arguments, "heap="));
	start_threads(option(arguments, "threads="));
	relays->call(relays);
	free(relays);
	return 0;
}
