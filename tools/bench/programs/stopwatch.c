// stopwatch RESULT LIMIT COMMAND...: runs a command for at most LIMIT seconds, and writes its
// seconds, CPU seconds, peak KiB and wait status to the file RESULT. time(1) counts only in
// hundredths, and a child of Python would start with Python's peak.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void interrupt_wait(int signal)
{
}

int main(int argc, char **argv)
{
	struct sigaction action = { .sa_handler = interrupt_wait };
	struct rusage usage;
	int status;

	if (argc < 4)
		return 2;
	sigaction(SIGALRM, &action, NULL);
	sigaction(SIGINT, &action, NULL);
	alarm((unsigned)atoi(argv[2]));

	double start = now();
	pid_t child = fork();

	if (child < 0)
		return 1;
	if (child == 0) {
		setpgid(0, 0);
		execvp(argv[3], argv + 3);
		perror(argv[3]);
		_exit(127);
	}
	while (wait4(child, &status, 0, &usage) < 0)
		kill(-child, SIGKILL);

	double elapsed = now() - start;
	FILE *result = fopen(argv[1], "w");

	if (!result)
		return 1;
	fprintf(result, "%f %f %ld %d\n", elapsed,
		seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss, status);
	return fclose(result) != 0;
}
