// Crashes below as many frames of one function as its argument says.
#include <pthread.h>
#include <stdlib.h>

#include "common.h"

OWN_FRAME static void descend(long depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		*null_pointer = 1;
}

OWN_FRAME static void *start(void *depth)
{
	descend(*(long *)depth);
	return NULL;
}

int main(int argc, char **argv)
{
	long depth = atol(argv[argc - 1]);
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 32 * depth + (1 << 20));
	pthread_create(&thread, &attributes, start, &depth);
	pthread_join(thread, NULL);
	return 0;
}
