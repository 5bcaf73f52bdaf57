// The program is assembled here because libseccomp takes longer to build it than a small core
// takes to analyse.
#include "cli/workers/syscall_filter.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/net.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/util.h"

// Where registers are 32 bits wide, the C library uses the forms that take 64-bit offsets.
#ifdef SYS_mmap2
#define CALL_MMAP SYS_mmap2
#define CALL_FCNTL SYS_fcntl64
#else
#define CALL_MMAP SYS_mmap
#define CALL_FCNTL SYS_fcntl
#endif

#ifdef __s390__
#define CLONE_FLAGS_ARGUMENT 1
#else
#define CLONE_FLAGS_ARGUMENT 0
#endif

#define LOW_HALF (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0)

#define REFUSE (SECCOMP_RET_ERRNO | ENOSYS)

// clang-format off
static const uint16_t allowed[] = {
	// Reading.
	SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_lseek, SYS_close, SYS_dup,
	SYS_statx, SYS_statfs, SYS_fstatfs, SYS_faccessat,
	SYS_faccessat2, SYS_readlinkat, SYS_getdents64, SYS_getcwd, SYS_readahead,
	// Writing, which Landlock keeps inside the cache.
	SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_ftruncate, SYS_fallocate, SYS_fsync,
	SYS_fdatasync, SYS_flock, SYS_mkdirat, SYS_linkat, SYS_unlinkat, SYS_renameat2,
	// The sockets that it was given.
	SYS_sendmsg, SYS_recvmsg,
	// Memory.
	SYS_brk, SYS_munmap, SYS_mremap, SYS_madvise, SYS_mincore,
	// Its own threads.
	SYS_futex, SYS_set_robust_list, SYS_rseq, SYS_sched_yield, SYS_sched_getaffinity,
	SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack,
	SYS_restart_syscall, SYS_exit, SYS_exit_group,
	// Facts.
	SYS_getpid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_sysinfo,
	SYS_getrandom, SYS_clock_gettime, SYS_clock_nanosleep,
	// What only some hosts have.
#ifdef SYS_newfstatat
	SYS_fstat, SYS_newfstatat,
#endif
#ifdef SYS_fadvise64
	SYS_fadvise64,
#endif
#ifdef SYS__llseek
	SYS__llseek,
#endif
#ifdef SYS_statfs64
	SYS_statfs64, SYS_fstatfs64,
#endif
#ifdef SYS_sigreturn
	SYS_sigreturn,
#endif
#ifdef SYS_fstat64 // 32-bit hosts
	SYS_fstat64, SYS_fstatat64, SYS_ftruncate64, SYS_futex_time64, SYS_clock_gettime64,
	SYS_clock_nanosleep_time64,
#endif
#ifdef SYS_getuid32
	SYS_getuid32, SYS_geteuid32, SYS_getgid32, SYS_getegid32, SYS_ugetrlimit,
#endif
#ifdef SYS_renameat
	SYS_renameat,
#endif
#ifdef SYS_stat // the forms from before the *at calls
	SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_mkdir, SYS_rmdir, SYS_link, SYS_unlink,
	SYS_rename,
#endif
};

// LeakSanitizer stops the process by tracing it from a clone.
static const uint16_t allowed_for_sanitizer[] = {
	SYS_clone, SYS_ptrace, SYS_prctl, SYS_wait4, SYS_getppid, SYS_pipe2,
#ifdef SYS_stat
	SYS_open, SYS_getdents, SYS_pipe,
#endif
};
// clang-format on

// A test of the low half of an argument: (argument & mask) == value.
struct condition {
	uint16_t call;
	uint8_t argument;
	uint32_t mask, value;
	uint32_t verdict;
};

struct program {
	struct sock_filter steps[512];
	unsigned short count;
};

static void emit(struct program *program, uint16_t code, uint32_t operand, size_t if_true,
		 size_t if_false)
{
	assert(program->count < ARRAY_SIZE(program->steps) && MAX(if_true, if_false) <= UINT8_MAX);
	program->steps[program->count++] =
		(struct sock_filter){ code, (uint8_t)if_true, (uint8_t)if_false, operand };
}

static void emit_load(struct program *program, size_t offset)
{
	emit(program, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset, 0, 0);
}

static void emit_allowed(struct program *program, const uint16_t *calls, size_t count)
{
	for (size_t i = 0; i < count; i++)
		emit(program, BPF_JMP | BPF_JEQ, calls[i], count - 1 - i, i == count - 1);
	emit(program, BPF_RET, SECCOMP_RET_ALLOW, 0, 0);
}

static void emit_condition(struct program *program, const struct condition *condition)
{
	emit(program, BPF_JMP | BPF_JEQ, condition->call, 0, 5);
	emit_load(program,
		  offsetof(struct seccomp_data, args) + 8UL * condition->argument + LOW_HALF);
	emit(program, BPF_ALU | BPF_AND, condition->mask, 0, 0);
	emit(program, BPF_JMP | BPF_JEQ, condition->value, 0, 1);
	emit(program, BPF_RET, condition->verdict, 0, 0);
	emit_load(program, offsetof(struct seccomp_data, nr));
}

static void emit_conditions(struct program *program)
{
	// The first that holds decides.
	const struct condition conditions[] = {
		// Before its ABI 3, Landlock lets this empty a file.
		{ SYS_openat, 2, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC, REFUSE },
		{ SYS_openat, 2, O_ACCMODE, O_ACCMODE, REFUSE },
		{ SYS_openat, 0, 0, 0, SECCOMP_RET_ALLOW },
#ifdef __s390__
		// Its arguments are in memory, where a filter cannot see them.
		{ SYS_mmap, 0, 0, 0, SECCOMP_RET_ALLOW },
#endif
#ifdef SYS_socketcall
		{ SYS_socketcall, 0, UINT32_MAX, SYS_SENDMSG, SECCOMP_RET_ALLOW },
		{ SYS_socketcall, 0, UINT32_MAX, SYS_RECVMSG, SECCOMP_RET_ALLOW },
#endif
		// The memory limit does not count shared memory, or a stack.
		{ CALL_MMAP, 3, MAP_GROWSDOWN, MAP_GROWSDOWN, REFUSE },
		{ CALL_MMAP, 3, MAP_SHARED | MAP_ANONYMOUS, MAP_SHARED | MAP_ANONYMOUS, REFUSE },
		{ CALL_MMAP, 2, PROT_EXEC, 0, SECCOMP_RET_ALLOW },
		{ SYS_mprotect, 2, PROT_EXEC, 0, SECCOMP_RET_ALLOW },
		{ SYS_clone, CLONE_FLAGS_ARGUMENT, CLONE_THREAD, CLONE_THREAD, SECCOMP_RET_ALLOW },
		{ SYS_tgkill, 0, UINT32_MAX, (uint32_t)getpid(), SECCOMP_RET_ALLOW },
		// F_DUPFD to F_GETFL. Other commands can direct a signal at any process.
		{ CALL_FCNTL, 1, ~3U, 0, SECCOMP_RET_ALLOW },
		{ CALL_FCNTL, 1, UINT32_MAX, F_DUPFD_CLOEXEC, SECCOMP_RET_ALLOW },
		// Only its own limits, which it cannot raise.
		{ SYS_prlimit64, 0, UINT32_MAX, 0, SECCOMP_RET_ALLOW },
	};

	for (size_t i = 0; i < ARRAY_SIZE(conditions); i++)
		emit_condition(program, &conditions[i]);
}

bool syscall_filter_install(bool for_sanitizer)
{
	struct program program = { 0 };

	emit_load(&program, offsetof(struct seccomp_data, arch));
	emit(&program, BPF_JMP | BPF_JEQ, seccomp_arch_native(), 1, 0);
	emit(&program, BPF_RET, REFUSE, 0, 0);
	emit_load(&program, offsetof(struct seccomp_data, nr));
	emit_allowed(&program, allowed, ARRAY_SIZE(allowed));
	if (for_sanitizer)
		emit_allowed(&program, allowed_for_sanitizer, ARRAY_SIZE(allowed_for_sanitizer));
	emit_conditions(&program);
	emit(&program, BPF_RET, REFUSE, 0, 0);

	struct sock_fprog whole = { program.count, program.steps };

	// The flag spares the process a slow guard against its own code, which is the default
	// before Linux 5.16. Kernels before 4.17 refuse the flag but take the filter.
	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &whole) ==
	    0)
		return true;
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &whole, 0, 0) == 0)
		return true;
	return errno == ENOSYS || errno == EINVAL;
}
