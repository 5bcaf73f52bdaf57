// Dies of the bug that its argument names.
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "common.h"

static int *volatile nowhere;

OWN_FRAME static void write_null(void)
{
	*nowhere = 1;
}

OWN_FRAME static void fail_assertion(int count)
{
	assert(count == 0);
}

OWN_FRAME static void give_up(void)
{
	abort();
}

int main(int argc, char **argv)
{
	if (strcmp(argv[1], "null") == 0)
		write_null();
	if (strcmp(argv[1], "assert") == 0)
		fail_assertion(argc);
	if (strcmp(argv[1], "abort") == 0)
		give_up();
	return 0;
}
