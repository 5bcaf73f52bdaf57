// Everything that corewalk says of one core, as plain data. Unknown is NULL, 0 or a false `has_`.
// Text may hold any bytes, so each output format escapes it.
#pragma once

#include "base/arena.h"
#include "unwind/outcome.h"

enum frame_kind {
	KIND_PHYSICAL,
	KIND_INLINE,
	KIND_TAIL_CALL,
	KIND_INTERPRETED,
};

enum module_status {
	MODULE_UNUSED,	   // nothing needed its files, so they were not looked for
	MODULE_VERIFIED,   // found, with the core's build-id, or held by the core itself
	MODULE_UNVERIFIED, // found, and fits the core, which has no build-id to compare
	MODULE_MISSING,
};

struct report_module {
	const char *path;
	const char *build_id; // hex
	uint64_t start, end;
	enum module_status status;
	const char *binary; // the files that were used
	const char *debuginfo;
	const char *note;
	const char *package_name, *package_version;
};

// A place in the code, shared by every frame that is there.
struct report_site {
	size_t id;   // below the report's site_count, for tables of what is already rendered
	uint64_t pc; // for an interpreted frame, that of the interpreter's frame
	enum frame_kind kind;
	bool is_signal_trampoline;
	const char *function;
	const char *file;
	unsigned line, column;
	const struct report_module *module;
	uint64_t module_offset; // pc as an address in the module's file, as addr2line takes it
};

struct report_variable {
	const char *name, *type;
	const char *value; // NULL if it is optimised out
	bool is_argument;
};

struct report_variables {
	size_t count;
	struct report_variable items[];
};

struct report_frame {
	const struct report_site *site;
	const struct report_variables *variables;
	uint32_t omitted_before; // frames that --max-frames dropped just before this one
	uint8_t trust;
	bool follows_gap; // frames are lost between the previous frame and this one
	bool is_blamed;
};

// What a thread is blocked on.
struct report_wait {
	const char *kind; // "mutex", "join", "condition", "futex" and so on; NULL if it is not
	uint64_t address;
	int owner_tid;
};

struct report_thread {
	int tid;
	bool crashed;
	enum stop_reason stop_reason;
	struct report_wait wait;
	struct report_frame *frames; // innermost first
	size_t frame_count;
	size_t omitted_after; // frames that --max-frames dropped after the last one
};

struct report_register {
	const char *name;
	uint64_t value;
};

// Lines around the blamed frame. Only a terminal shows them, and they are never stored.
struct report_source {
	unsigned first_line;
	const char **lines;
	size_t count;
};

struct report_crash {
	int signal_number;
	const char *signal; // "SIGSEGV"
	int code_number;
	const char *code; // "SEGV_MAPERR"
	bool has_address;
	uint64_t address;
	const char *access;	   // "read", "write" or "execute"
	const char *base_register; // through which the address was reached
	const char *instruction;
	int sender_pid;
	const char *syscall;
	const char *cause;
	const char *message;
	const char *summary;
	const char *signature;
	const char *fingerprint;
	const char *source_fingerprint; // counts inlined calls and tail calls too
	int signature_version;

	const char **recursion; // the functions that repeat in a stack overflow
	size_t recursion_count;
	int *deadlock; // thread ids: each waits for the next, and the last for the first
	size_t deadlock_count;
	struct report_register *registers; // at the fault
	size_t register_count;
	struct report_source source;
};

// What the journal knew of the crash; `corewalk watch` fills it.
struct report_system {
	const char *host, *boot_id, *unit;
	const char *time; // RFC 3339
	const char *package_name, *package_version;
	bool has_uid;
	uint32_t uid;
	int pid;	      // outside any pid namespace
	uint64_t occurrences; // crashes with this fingerprint that the report stands for
};

struct report {
	struct arena arena; // owns everything below

	const char *core_path;
	const char *architecture;
	bool big_endian;
	const char *writer; // "kernel", "gdb" or "qemu"
	bool truncated;
	int64_t modified; // when the core file was written, in seconds since 1970

	int pid;
	const char *executable;
	const char *name;

	struct report_crash crash;
	struct report_system *system;
	struct report_thread *threads; // the crashed one first; none if there was no core
	size_t thread_count;
	struct report_module *modules;
	size_t module_count;
	const char **warnings;
	size_t warning_count;
	size_t site_count;
};

// The caller closes it.
static inline struct report *report_open(void)
{
	return NEW(struct report);
}

static inline void report_close(struct report *report)
{
	if (report)
		arena_deinit(&report->arena);
	free(report);
}

// Keeps both ends of each stack that has more than `max_frames`, unless that is 0.
void report_limit_frames(struct report *report, size_t max_frames);

// NULL if none is.
const struct report_frame *report_blamed_frame(const struct report *report);
