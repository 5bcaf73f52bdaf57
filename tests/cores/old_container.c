// usage: old_container PROGRAM ARGUMENT...
// Runs a program as an old container runtime would, whose profile refuses the calls that it does
// not know: all from Linux 5.1 on, among them clone3, close_range, faccessat2 and Landlock's.
#include <errno.h>
#include <seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	int failure = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SYS_statx, 0);

	for (int call = SYS_pidfd_send_signal; call <= SYS_landlock_restrict_self; call++)
		failure |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), call, 0);
	if (argc > 1 && !failure && seccomp_load(filter) == 0)
		execv(argv[1], argv + 1);
	return 125;
}
