// Preloaded into a storage daemon. It aborts at the first sync by the kind of thread that
// FAILING_THREAD names: "main" or "other".
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's is reserved
int fdatasync(int fd)
{
	const char *failing = getenv("FAILING_THREAD");
	const char *caller = syscall(SYS_gettid) == getpid() ? "main" : "other";

	if (failing && strcmp(failing, caller) == 0)
		abort();
	return fsync(fd);
}
