// Makes the mistake that its argument names, for a sanitizer to find.
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common.h"

static volatile int largest = INT_MAX;

OWN_FRAME static int blunder(const char *name)
{
	int *volatile block = malloc(sizeof(int));

	free(block);
	if (!strcmp(name, "use_after_free"))
		return *block;
	if (!strcmp(name, "double_free"))
		free(block);
	if (!strcmp(name, "null"))
		return *null_pointer;
	if (!strcmp(name, "leak")) {
		for (int i = 0; i < 100; i++)
			block = malloc(sizeof(int));
		exit(0);
	}
	if (!strcmp(name, "abort"))
		abort();
	return largest + 1;
}

OWN_FRAME int main(int count, char **arguments)
{
	return count > 1 && blunder(arguments[1]) == 5;
}
