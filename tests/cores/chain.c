// Descends through frames of many shapes, prints the chain, and dies as its argument says: fault,
// abort, null-call, handler, alternate-stack, threads, smash or coroutine.
// Each line of output is `chain TID FUNCTION:RETURN_ADDRESS...`, innermost first.
#define _GNU_SOURCE
#include "chain.h"

#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#define WORKERS 3

static __thread struct {
	const char *function;
	uintptr_t complement;
} links[32];
static __thread int depth;
static __thread const char *ending = "return";

static volatile long three = 3, sink;
static void (*volatile null_function)(void);
static pthread_barrier_t parked;
static char other_stack[1 << 18];

OWN_FRAME void chain_push(const char *function, uintptr_t return_address)
{
	links[depth].function = function;
	links[depth++].complement = return_address;
}

OWN_FRAME void chain_pop(void)
{
	depth--;
}

static int ends_by(const char *name)
{
	return strcmp(ending, name) == 0;
}

OWN_FRAME static void print_chain(void)
{
	flockfile(stdout);
	printf("chain %ld", (long)gettid());
	for (int i = depth - 1; i >= 0; i--)
		printf(" %s:%lx", links[i].function, (unsigned long)~links[i].complement);
	printf("\n");
	fflush(stdout);
	funlockfile(stdout);
}

OWN_FRAME __attribute__((noreturn, cold)) static void give_up(void)
{
	ENTER();
	print_chain();
	abort();
}

OWN_FRAME static void on_fault(int signal)
{
	ENTER();
	USE(signal);
	give_up();
}

OWN_FRAME static long innermost(long value)
{
	ENTER();
	if (ends_by("return"))
		LEAVE(value);
	if (ends_by("abort"))
		give_up();
	print_chain();
	if (ends_by("park")) {
		pthread_barrier_wait(&parked);
		for (;;)
			pause();
	}
	if (ends_by("null-call"))
		null_function();
	*null_pointer = 1; // at: innermost
	LEAVE(value);
}

OWN_FRAME static long with_switch(long value)
{
	ENTER();
	switch (three) {
	case 0:
		sink = value * 3;
		break;
	case 1:
		sink = value / 5;
		break;
	case 2:
		sink = value ^ 77;
		break;
	case 3:
		sink = innermost(value);
		break;
	case 4:
		sink = value << 4;
		break;
	case 5:
		sink = value % 11;
		break;
	default:
		abort();
	}
	LEAVE(sink);
}

OWN_FRAME static long with_stack_arguments(long a, long b, long c, long d, long e, long f, long g,
					   long h, long i, long j)
{
	ENTER();
	LEAVE(with_switch(a) + b + c + d + e + f + g + h + i + j);
}

OWN_FRAME static long with_alloca(long value)
{
	ENTER();

	char *room = alloca((size_t)three * 50);

	USE(room);
	LEAVE(with_stack_arguments(value, three, three, three, three, three, three, three, three,
				   three));
}

OWN_FRAME static long realigned(long value)
{
	char buffer[100] __attribute__((aligned(128)));

	ENTER();
	USE(buffer);
	LEAVE(with_alloca(value));
}

OWN_FRAME static long called_back(long value)
{
	ENTER();
	LEAVE(realigned(value));
}

OWN_FRAME static long shrink_wrapped(long value)
{
	if (value < 0)
		return 0;
	ENTER();
	LEAVE(library_entry(called_back, value));
}

// Overwrites its own return address, wherever in the frame that is kept.
OWN_FRAME static long smashing(long value)
{
	volatile uintptr_t *word = __builtin_frame_address(0);

	ENTER();
	while (ends_by("smash") && *word != ~links[depth - 1].complement)
		word++;
	if (ends_by("smash"))
		*word = (uintptr_t)0x4141414141414141;
	LEAVE(shrink_wrapped(value));
}

OWN_FRAME static long with_large_frame(long value)
{
	char buffer[40000];

	ENTER();
	USE(buffer);
	LEAVE(smashing(value));
}

OWN_FRAME static long outermost(long value)
{
	char buffer[600];

	ENTER();
	USE(buffer);
	LEAVE(with_large_frame(value));
}

// Leaves the return addresses of a whole chain where the real one will not overwrite them all.
OWN_FRAME static void rehearse(void)
{
	char shift[200];

	USE(shift);
	sink = outermost(1);
	USE(shift);
}

OWN_FRAME static void *run_chain(void *how)
{
	rehearse();
	ending = how;
	sink = outermost(1);
	return NULL;
}

#ifdef __GLIBC__
OWN_FRAME static void coroutine(void)
{
	sink = run_chain("fault") != NULL;
}

static void run_coroutine(void)
{
	static ucontext_t caller, callee;

	getcontext(&callee);
	callee.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	makecontext(&callee, coroutine, 0);
	swapcontext(&caller, &callee);
}
#endif

static void start_workers(void)
{
	pthread_t thread;

	pthread_barrier_init(&parked, NULL, WORKERS + 1);
	for (int i = 0; i < WORKERS; i++)
		pthread_create(&thread, NULL, run_chain, "park");
	pthread_barrier_wait(&parked);
}

int main(int argc, char **argv)
{
	char *how = argc > 1 ? argv[1] : "fault";
	stack_t alternate = { .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	struct sigaction action = { .sa_handler = on_fault };

	if (strcmp(how, "alternate-stack") == 0 && sigaltstack(&alternate, NULL) == 0)
		action.sa_flags = SA_ONSTACK | SA_SIGINFO;
	if (action.sa_flags || strcmp(how, "handler") == 0)
		sigaction(SIGSEGV, &action, NULL);
	if (strcmp(how, "threads") == 0)
		start_workers();
#ifdef __GLIBC__
	if (strcmp(how, "coroutine") == 0)
		run_coroutine();
#endif
	sink = run_chain(how) != NULL;
	return 0;
}
