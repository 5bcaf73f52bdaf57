#include "cli/workers/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "cli/workers/syscall_filter.h"

// Debian 12's header stops at Landlock's ABI 2.
#ifndef LANDLOCK_ACCESS_FS_TRUNCATE
#define LANDLOCK_ACCESS_FS_TRUNCATE BIT(14)
#endif

#define ACCESS_IN_CACHE \
	(LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR | \
	 LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_DIR | \
	 LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_REFER | LANDLOCK_ACCESS_FS_TRUNCATE)
#define ACCESS_NOWHERE \
	(LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_MAKE_CHAR | \
	 LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO | \
	 LANDLOCK_ACCESS_FS_MAKE_BLOCK | LANDLOCK_ACCESS_FS_MAKE_SYM)

// Every sanitizer's runtime defines it.
__attribute__((weak)) void __sanitizer_set_report_fd(void *fd);

bool is_sanitized(void)
{
	return __sanitizer_set_report_fd != NULL;
}

static bool failed_to(const char *step, struct error *error)
{
	return error_set(error, "cannot confine the analysis: %s: %s", step, strerror(errno));
}

// Drops every capability, but for one that reads any file if `keep_reading` is set.
static bool drop_capabilities(bool keep_reading, struct error *error)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (syscall(SYS_capget, &header, sets) < 0)
		return failed_to("capget", error);
	if (!sets[0].permitted && !sets[1].permitted)
		return true;

	// Root in a container has only the second, whose power to write Landlock takes away.
	uint32_t kept = sets[0].effective & CAP_TO_MASK(CAP_DAC_READ_SEARCH);

	if (!kept)
		kept = sets[0].effective & CAP_TO_MASK(CAP_DAC_OVERRIDE);
	memset(sets, 0, sizeof(sets));
	sets[0].effective = sets[0].permitted = keep_reading ? kept : 0;
	return syscall(SYS_capset, &header, sets) == 0 || failed_to("capset", error);
}

bool identity_assume(const struct identity *identity, struct error *error)
{
	if (setgroups(identity->group_count, identity->groups) < 0 ||
	    setresgid(identity->gid, identity->gid, identity->gid) < 0 ||
	    setresuid(identity->uid, identity->uid, identity->uid) < 0 ||
	    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
		return failed_to("changing user", error);
	return drop_capabilities(false, error);
}

static bool restrict_files(long abi, const char *writable_folder, struct error *error)
{
	uint64_t unknown = (abi < 2 ? LANDLOCK_ACCESS_FS_REFER : 0) |
			   (abi < 3 ? LANDLOCK_ACCESS_FS_TRUNCATE : 0);
	struct landlock_ruleset_attr handled = {
		.handled_access_fs = (ACCESS_IN_CACHE | ACCESS_NOWHERE) & ~unknown,
	};
	AUTO_CLOSE int ruleset =
		(int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);

	if (ruleset < 0)
		return failed_to("Landlock", error);

	// If the folder has gone, the cache is merely not written.
	AUTO_CLOSE int folder = writable_folder ? open(writable_folder, O_PATH | O_DIRECTORY) : -1;
	struct landlock_path_beneath_attr rule = {
		.allowed_access = ACCESS_IN_CACHE & ~unknown,
		.parent_fd = folder,
	};

	if (folder >= 0 &&
	    syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
		return failed_to("Landlock", error);
	return syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 || failed_to("Landlock", error);
}

// RLIMIT_DATA counts what can be written, so a core of any size can still be mapped.
static bool limit_memory(rlim_t value)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_DATA, &limit) < 0)
		return false;
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, value);
	return setrlimit(RLIMIT_DATA, &limit) == 0;
}

void allow_more_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

bool confine(const struct confinement *confinement, struct error *error)
{
	allow_more_descriptors();
	if (!is_sanitized() && !limit_memory(confinement->memory))
		return failed_to("setrlimit", error);
	if (confinement->identity ? !identity_assume(confinement->identity, error)
				  : !drop_capabilities(true, error))
		return false;

	// Not being dumpable keeps the user's debugger out, and a crash here from leaving a core.
	if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return failed_to("prctl", error);

	// A change of user clears this, so it cannot come earlier.
	prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);

	long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

	if (abi > 0 && !restrict_files(abi, confinement->writable_folder, error))
		return false;
	return syscall_filter_install(is_sanitized()) || failed_to("seccomp", error);
}
