// Stacks whose end is easily mistaken. The argument is the number of zeros to write over a return
// address and what follows it, then "main", "thread" or "fiber" for the stack to do it on.
// As a library, it faults in its constructor.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "common.h"

static size_t zero_count;

#ifdef LIBRARY
__attribute__((constructor))
#endif
OWN_FRAME static void
fault(void)
{
	*null_pointer = 1;
}

OWN_FRAME static void overflowing(void)
{
	memset((void **)__builtin_frame_address(0) + 1, 0, zero_count);
	fault();
	USE(zero_count);
}

// With a low byte of 0, the address that the call in lost() returns to lies in here.
__attribute__((aligned(256), no_reorder, used)) static void bystander(void)
{
	__asm__ volatile(".fill 300, 1, 0x90");
}

__attribute__((no_reorder)) OWN_FRAME static void lost(void)
{
	overflowing();
	USE(zero_count);
}

OWN_FRAME static void *resumed(void *unused)
{
	lost();
	USE(zero_count);
	return unused;
}

int main(int argc, char **argv)
{
	static char fiber_stack[1 << 16];
	ucontext_t fiber;
	pthread_t thread;

	zero_count = strtoul(argv[1], NULL, 10);
	if (strcmp(argv[2], "thread") == 0) {
		pthread_create(&thread, NULL, resumed, NULL);
		pthread_join(thread, NULL);
	}
	if (strcmp(argv[2], "fiber") == 0) {
		getcontext(&fiber);
		fiber.uc_stack = (stack_t){ .ss_sp = fiber_stack, .ss_size = sizeof(fiber_stack) };
		makecontext(&fiber, overflowing, 0);
		setcontext(&fiber);
	}
	USE(resumed(NULL));
	return 0;
}
