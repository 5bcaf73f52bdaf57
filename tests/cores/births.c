// Makes two threads, for a debugger to stop the second before its first instruction.
#define _GNU_SOURCE
#include <sched.h>
#include <unistd.h>

#include "common.h"

#define AS_THREAD (CLONE_VM | CLONE_SIGHAND | CLONE_THREAD)

static char stacks[2][1 << 16];

static int idle(void *unused)
{
	return (int)sleep(60);
}

OWN_FRAME void between(void)
{
	USE(stacks);
}

int main(void)
{
	clone(idle, stacks[0] + sizeof(stacks[0]), AS_THREAD, NULL);
	between();
	clone(idle, stacks[1] + sizeof(stacks[1]), AS_THREAD, NULL);
	return sleep(60);
}
