// Each deed is done in a child twice: freely, which must work, and confined, which must not.
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "cli/workers/confine.h"

#define MEMORY (256 * MIB)
#define STRANGER 54321

enum needs {
	LANDLOCK = 1,
	SECCOMP = 2,
	ROOT = 4,
	NO_SANITIZER = 8,
	POSSIBLE = 16, // skipped where it fails even freely
	NOT_ROOT = 32, // root first becomes a stranger
};

struct deed {
	const char *name;
	bool (*attempt)(void);
	unsigned needs;
	bool is_allowed, as_stranger, on_old_kernel;
};

// A process of the test's own, for the deeds that need a victim.
static pid_t bystander;

// clang-format off
static bool write_file(void) { return open("file", O_WRONLY) >= 0; }
static bool create_file(void) { return open("new", O_CREAT | O_RDONLY, 0600) >= 0; }
static bool remove_file(void) { return unlink("file") == 0; }
static bool make_folder(void) { return mkdir("new", 0700) == 0; }
static bool move_into_cache(void) { return rename("file", "cache/file") == 0; }
static bool link_into_cache(void) { return link("file", "cache/file") == 0; }
static bool symlink_in_cache(void) { return symlink("../file", "cache/file") == 0; }
static bool truncate_by_name(void) { return truncate("file", 0) == 0; }
static bool truncate_by_opening(void) { return open("file", O_RDONLY | O_TRUNC) >= 0; }
static bool change_mode(void) { return chmod("file", 0666) == 0; }
static bool change_mode_by_fd(void) { return fchmod(open("file", O_RDONLY), 0666) == 0; }
static bool change_owner(void) { return chown("file", getuid(), getgid()) == 0; }
static bool change_times(void) { return utimensat(AT_FDCWD, "file", NULL, 0) == 0; }
static bool use_ioctl(void) { return ioctl(open("file", O_RDONLY), FIONREAD, &(int){ 0 }) == 0; }
static bool open_ip_socket(void) { return socket(AF_INET, SOCK_STREAM, 0) >= 0; }
static bool open_unix_socket(void) { return socket(AF_UNIX, SOCK_STREAM, 0) >= 0; }
static bool execute(void) { return execl("/bin/true", "true", NULL) == 0; }
static bool signal_other(void) { return kill(bystander, SIGCONT) == 0; }
static bool signal_thread(void) { return tgkill(bystander, bystander, SIGCONT) == 0; }
static bool aim_sigio(void) { return fcntl(open("file", O_RDONLY), F_SETOWN, bystander) == 0; }
static bool trace_other(void) { return ptrace(PTRACE_SEIZE, bystander, 0, 0) == 0; }
static bool limit_other(void) { return prlimit(bystander, RLIMIT_CORE, &(struct rlimit){ 0 }, NULL) == 0; }
static bool make_memory_file(void) { return memfd_create("", 0) >= 0; }
static bool read_private_file(void) { return open("private", O_RDONLY) >= 0; }
static bool read_file(void) { return open("file", O_RDONLY) >= 0; }
static bool signal_self(void) { return raise(SIGCONT) == 0; }
// clang-format on

static bool map(size_t size, int protection, int flags)
{
	return mmap(NULL, size, protection, flags | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) !=
	       MAP_FAILED;
}

static bool map_code(void)
{
	return map(4 * KIB, PROT_EXEC, MAP_PRIVATE);
}

static bool map_too_much(void)
{
	return map(2 * MEMORY, PROT_WRITE, MAP_PRIVATE);
}

static bool map_shared_memory(void)
{
	return map(2 * MEMORY, PROT_WRITE, MAP_SHARED);
}

static bool map_a_stack(void)
{
	return map(2 * MEMORY, PROT_WRITE, MAP_PRIVATE | MAP_GROWSDOWN);
}

static bool map_a_vast_core(void)
{
	return mmap(NULL, 100 * GIB, PROT_READ, MAP_PRIVATE, open("file", O_RDONLY), 0) !=
	       MAP_FAILED;
}

static bool raise_memory_limit(void)
{
	return setrlimit(RLIMIT_DATA, &(struct rlimit){ 2 * MEMORY, 2 * MEMORY }) == 0;
}

static bool start_process(void)
{
	pid_t pid = fork();

	if (pid == 0)
		_exit(0);
	return pid > 0;
}

static bool read_memory_of_other(void)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/mem", bystander);
	return open(path, O_RDONLY) >= 0;
}

// What /proc has of a process that is not dumpable belongs to root.
static bool stay_dumpable(void)
{
	struct stat status;

	return stat("/proc/self/status", &status) == 0 && status.st_uid != 0;
}

static bool keep_privileges(void)
{
	// Only CAP_FOWNER lets one hide having read another's file.
	return open("private", O_RDONLY | O_NOATIME) >= 0;
}

#ifdef __x86_64__
static void give_up(int number UNUSED)
{
	_exit(1);
}

// 20 is getpid for i386, and writev, which is allowed, for x86-64.
static bool call_as_i386(void)
{
	long result = 20;

	signal(SIGSEGV, give_up);
	__asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11");
	return result == getpid();
}
#endif

static void *do_nothing(void *argument)
{
	return argument;
}

static bool start_thread(void)
{
	pthread_t thread;

	return pthread_create(&thread, NULL, do_nothing, NULL) == 0 &&
	       pthread_join(thread, NULL) == 0;
}

static bool use_cache(void)
{
	int fd = open("cache/entry", O_CREAT | O_WRONLY | O_TRUNC, 0600);

	return write(fd, "x", 1) == 1 && rename("cache/entry", "cache/kept") == 0 &&
	       unlink("cache/kept") == 0;
}

#define REFUSED(function, needs) \
	{ \
#function "_is_refused", function, needs \
	}
#define ALLOWED(function, needs) \
	{ \
#function "_is_allowed", function, needs, true \
	}

static const struct deed deeds[] = {
	REFUSED(write_file, LANDLOCK),
	REFUSED(create_file, LANDLOCK),
	REFUSED(remove_file, LANDLOCK),
	REFUSED(make_folder, LANDLOCK),
	REFUSED(move_into_cache, LANDLOCK),
	REFUSED(link_into_cache, LANDLOCK),
	REFUSED(read_memory_of_other, LANDLOCK),
	REFUSED(symlink_in_cache, SECCOMP),
	REFUSED(truncate_by_name, SECCOMP),
	REFUSED(truncate_by_opening, SECCOMP),
	REFUSED(change_mode, SECCOMP),
	REFUSED(change_mode_by_fd, SECCOMP),
	REFUSED(change_owner, SECCOMP),
	REFUSED(change_times, SECCOMP),
	REFUSED(use_ioctl, SECCOMP),
	REFUSED(open_ip_socket, SECCOMP),
	REFUSED(open_unix_socket, SECCOMP),
	REFUSED(execute, SECCOMP),
	REFUSED(map_code, SECCOMP),
	REFUSED(start_process, SECCOMP | NO_SANITIZER),
	REFUSED(signal_other, SECCOMP),
	REFUSED(signal_thread, SECCOMP),
	REFUSED(aim_sigio, SECCOMP),
	REFUSED(trace_other, SECCOMP | NO_SANITIZER),
	REFUSED(limit_other, SECCOMP),
	REFUSED(map_too_much, SECCOMP | NO_SANITIZER), // qemu-user ignores the limit too
	REFUSED(raise_memory_limit, SECCOMP | NO_SANITIZER),
	REFUSED(map_shared_memory, SECCOMP),
	REFUSED(map_a_stack, SECCOMP),
	REFUSED(make_memory_file, SECCOMP),
	REFUSED(stay_dumpable, SECCOMP | NOT_ROOT | POSSIBLE),
	REFUSED(keep_privileges, ROOT),
#ifdef __x86_64__
	REFUSED(call_as_i386, SECCOMP | POSSIBLE),
#endif
	{ "a_stranger_cannot_read_private_files", read_private_file, ROOT, .as_stranger = true },
	{ "an_old_kernel_refuses_sockets_too", open_ip_socket, SECCOMP, .on_old_kernel = true },
	ALLOWED(read_private_file, ROOT),
	ALLOWED(read_file, 0),
	ALLOWED(map_a_vast_core, 0),
	ALLOWED(start_thread, 0),
	ALLOWED(signal_self, 0),
	ALLOWED(use_cache, 0),
};

static bool is_met(unsigned needs)
{
	bool has_landlock =
		syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) > 0;
	bool has_seccomp = syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0,
				   &(uint32_t){ SECCOMP_RET_ERRNO }) == 0;

	return !(needs & ~(POSSIBLE | NOT_ROOT | (has_landlock ? LANDLOCK : 0) |
			   (has_seccomp ? SECCOMP : 0) | (geteuid() == 0 ? ROOT : 0) |
			   (is_sanitized() ? 0 : NO_SANITIZER)));
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
			struct FTW *walk UNUSED)
{
	return remove(path);
}

// Returns once the process lets itself be traced, so that only the confinement prevents that.
static pid_t start_bystander(void)
{
	int ends[2];

	assert_int_equal(pipe(ends), 0);

	pid_t pid = fork();

	if (pid == 0) {
		prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
		close(ends[1]);
		for (;;)
			pause();
	}
	close(ends[1]);
	assert_int_equal(read(ends[0], &(char){ 0 }, 1), 0);
	close(ends[0]);
	return pid;
}

// Linux before 4.17 refuses the flag that confine() gives to seccomp().
static bool imitate_old_kernel(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EINVAL), SYS_seccomp, 0) == 0 &&
	       seccomp_load(filter) == 0;
}

static bool stop_being_root(void)
{
	return geteuid() != 0 || (setuid(STRANGER) == 0 && prctl(PR_SET_DUMPABLE, 1, 0, 0, 0) == 0);
}

static _Noreturn void act(const struct deed *deed, const char *folder, bool is_confined)
{
	struct identity stranger = { STRANGER, STRANGER };
	struct confinement confinement = { deed->as_stranger ? &stranger : NULL, "cache", MEMORY };
	struct error error;

	if (chdir(folder) < 0 || chmod(".", 0755) < 0 || mkdir("cache", 0700) < 0 ||
	    close(creat("file", 0644)) < 0 || close(creat("private", 0600)) < 0 ||
	    (geteuid() == 0 && chown("private", STRANGER + 1, STRANGER + 1) < 0) ||
	    (deed->on_old_kernel && !imitate_old_kernel()) ||
	    ((deed->needs & NOT_ROOT) && !stop_being_root()) ||
	    (is_confined && !confine(&confinement, &error)))
		_exit(2);
	_exit(deed->attempt() ? 0 : 1);
}

static bool succeeds(const struct deed *deed, bool is_confined)
{
	char folder[] = "/tmp/confine_test.XXXXXX";
	int status;

	assert_non_null(mkdtemp(folder));
	bystander = start_bystander();

	pid_t pid = fork();

	if (pid == 0)
		act(deed, folder, is_confined);
	waitpid(pid, &status, 0);
	kill(bystander, SIGKILL);
	waitpid(bystander, NULL, 0);
	nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	assert_true(WIFEXITED(status) && WEXITSTATUS(status) < 2);
	return WEXITSTATUS(status) == 0;
}

static void check_deed(void **state)
{
	const struct deed *deed = *state;

	if (!is_met(deed->needs) || ((deed->needs & POSSIBLE) && !succeeds(deed, false)))
		skip();
	assert_true(succeeds(deed, false));
	assert_int_equal(succeeds(deed, true), deed->is_allowed);
}

int main(void)
{
	struct CMUnitTest tests[ARRAY_SIZE(deeds)];

	for (size_t i = 0; i < ARRAY_SIZE(deeds); i++)
		tests[i] = (struct CMUnitTest){ deeds[i].name, check_deed,
						.initial_state = (void *)&deeds[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
