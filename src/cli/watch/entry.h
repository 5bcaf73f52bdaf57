// What a core-dump entry says, and how far to believe it. Any user can log such an entry; only the
// fields that begin with an underscore come from journald.
#pragma once

#include <sys/types.h>

#include "cli/watch/journal.h"

#define NO_UID ((uid_t)-1)

enum entry_origin {
	ORIGIN_FORGED,
	ORIGIN_SYSTEMD,
	// journald missed the unit, as it does once the sender has ended. The entry agrees with the
	// name of the core file, so it is genuine if root stored that file.
	ORIGIN_UNPROVEN,
};

// Text may hold any bytes, and is NULL if unknown.
struct entry {
	const char *id; // of the crash: time, boot and pid, in hex digits and dashes

	const char *boot_id;
	const char *sender_unit;
	uid_t sender_uid;
	enum entry_origin origin;

	uint64_t time; // microseconds since 1970
	int pid;
	uid_t uid;
	int signal_number;
	const char *signal;
	const char *name, *executable;
	const char *host, *unit;
	const char *package_name, *package_version;
	const char *core_path;
	bool truncated;
	int dumpable; // 1, or 2 if setuid or the like; -1 if this systemd does not say
};

// The text is in `arena`.
struct entry entry_read(const struct journal *journal, struct arena *arena);

// `systemd_uid` is the user systemd-coredump, or NO_UID.
enum entry_origin entry_origin(const struct entry *entry, uid_t systemd_uid);
