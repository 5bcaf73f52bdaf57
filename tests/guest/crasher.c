// Crashes by calling a null pointer, to which systemd's own trace gives one unnamed frame. With an
// argument it fails an assertion instead.
#include <assert.h>

#include "common.h"

#ifndef CULPRIT
#define CULPRIT dispatch
#endif

static int (*volatile handler)(void);

OWN_FRAME static int CULPRIT(int count)
{
	assert(count == 1);
	return handler() + 1; // at: call
}

int main(int argc, char **argv)
{
	return CULPRIT(argc) + 1;
}
