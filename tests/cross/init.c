// The whole of a guest's system. Runs each line of /jobs, `PROGRAM ARGUMENT`, and prints what it
// wrote and then its core, since the console is the guest's only device.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define PIECE 64
#define STACK_SIZE (256 << 10)

// Leaves out the zeros, which are most of it.
static void print_core(void)
{
	static const unsigned char zeros[PIECE];
	unsigned char piece[PIECE];
	FILE *core = fopen("core", "r");
	size_t offset = 0;

	for (size_t size; core && (size = fread(piece, 1, PIECE, core)); offset += size) {
		if (memcmp(piece, zeros, size) == 0)
			continue;
		printf("piece %zu ", offset);
		for (size_t i = 0; i < size; i++)
			printf("%02x", piece[i]);
		printf("\n");
	}
	printf("size %zu\n", offset);
	if (core)
		fclose(core);
	unlink("core");
}

int main(void)
{
	FILE *jobs = fopen("/jobs", "r");
	char program[100], argument[100];

	setrlimit(RLIMIT_CORE, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	setrlimit(RLIMIT_STACK, &(struct rlimit){ STACK_SIZE, STACK_SIZE });
	while (jobs && fscanf(jobs, "%99s %99s", program, argument) == 2) {
		printf("\njob %s %s\n", program, argument);
		fflush(stdout);
		if (fork() == 0) {
			execl(program, program, argument, NULL);
			_exit(127);
		}
		wait(NULL);
		print_core();
	}
	printf("done\n");
	fflush(stdout);
	sleep(1); // for the console to drain
	return reboot(RB_AUTOBOOT);
}
