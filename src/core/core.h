// A core file as facts: its memory, its mapped files, its threads and its signal.
#pragma once

#include "arch/arch.h"
#include "base/error.h"
#include "base/host.h"
#include "base/range.h"

enum core_writer {
	WRITER_KERNEL,
	WRITER_GDB, // gcore
	WRITER_QEMU,
};

// A PT_LOAD.
struct core_segment {
	struct range range;
	uint64_t offset;
	uint64_t dumped; // bytes that the writer meant to store; a truncated core has fewer
	uint32_t flags;	 // PF_R, PF_W, PF_X
};

// An entry of NT_FILE.
struct core_mapping {
	struct range range;
	uint64_t offset;
	const char *path; // as the core has it, with any " (deleted)"
};

// Where in its file the mapping has `addr`.
static inline uint64_t core_mapping_offset(const struct core_mapping *mapping, uint64_t addr)
{
	return mapping->offset + (addr - mapping->range.start);
}

// A siginfo_t. Which of the last fields mean anything depends on `number` and `code`.
struct signal_info {
	int number, code;
	uint64_t address;
	int sender_pid;
	uint32_t sender_uid;
	int syscall;
	uint32_t syscall_arch;
};

struct core_thread {
	int tid;
	int signal; // pr_cursig
	struct regs regs;
	struct bytes pr_reg;	 // for arch_named_register()
	struct bytes float_regs; // the note that arch->float_regs describes; may be empty
	uint64_t thread_pointer; // 0 if unknown
};

struct core {
	const struct arch *arch;
	enum core_writer writer;
	const char *compression; // "zstd", "xz", "lz4", "gzip" or NULL
	bool truncated;

	// Sorted, and free of overlaps.
	VEC(struct core_segment) segments;
	VEC(struct core_mapping) mappings;

	VEC(struct core_thread) threads; // at least one; the first one crashed
	bool has_siginfo;
	struct signal_info siginfo; // of the first thread

	int pid, parent_pid; // 0 if unknown
	const char *name;    // the leader's comm, or NULL
	const char *command; // the start of the command line, or NULL
	struct bytes auxv;
	uint64_t page_size;
	uint64_t code_mask; // the bits of a return address that are not a pointer signature

	struct core_bytes *bytes; // private
};

// Whether a file that starts with these bytes may be a core, plain or compressed.
#define CORE_SNIFF_SIZE 20
bool core_sniff(struct bytes start);

// Whether the file is a core, judged by its first bytes once decompressed.
bool core_is_core(int fd);

// `fd` is a regular file, which stays the caller's. All three must outlive the core.
struct core *core_open(int fd, const struct host *host, struct warnings *warnings,
		       struct error *error);
void core_close(struct core *core);

// Dumped bytes from `addr` on, as many as lie together: perhaps only to the end of the page. Empty
// if `addr` was not dumped. They stay valid until the core is closed.
struct bytes core_view(struct core *core, uint64_t addr);

// Whether core_view() can answer without decompressing the core a second time. For searches that
// are worth making only when they are cheap.
bool core_is_at_hand(const struct core *core, uint64_t addr);
// Whether there is any address that is not at hand.
bool core_has_skipped(const struct core *core);

// NULL if the core has none there.
const struct core_segment *core_segment_at(const struct core *core, uint64_t addr);
const struct core_mapping *core_mapping_at(const struct core *core, uint64_t addr);

bool core_auxv(const struct core *core, uint64_t type, uint64_t *ret);

// Parses a siginfo_t, from a note or a signal frame.
#define SIGINFO_SIZE 128
bool signal_info_parse(struct bytes raw, struct byte_format format, struct signal_info *ret);
