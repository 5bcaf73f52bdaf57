#include "cli/watch/entry.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <string.h>

#include "cli/number.h"

static const char *text_field(const struct journal *journal, const char *name, struct arena *arena)
{
	struct bytes value = journal_field(journal, name);

	if (!value.data)
		return NULL;
	return arena_strndup(arena, (const char *)value.data, MIN(value.size, PATH_MAX));
}

static uint64_t number_field(const struct journal *journal, const char *name, uint64_t max,
			     uint64_t fallback)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	const char *text = text_field(journal, name, &arena);
	uint64_t number;

	return text && number_parse(text, 0, max, &number) ? number : fallback;
}

static bool is_boot_id(const char *text)
{
	return text && strspn(text, "0123456789abcdef") == BOOT_ID_LENGTH && !text[BOOT_ID_LENGTH];
}

struct entry entry_read(const struct journal *journal, struct arena *arena)
{
	const struct passwd *systemd_user = getpwnam("systemd-coredump");
	const char *user_unit = text_field(journal, "COREDUMP_USER_UNIT", arena);
	struct entry entry = {
		.boot_id = text_field(journal, "_BOOT_ID", arena),
		.sender_unit = text_field(journal, "_SYSTEMD_UNIT", arena),
		.sender_uid = (uid_t)number_field(journal, "_UID", NO_UID, NO_UID),
		.time = number_field(journal, "COREDUMP_TIMESTAMP", INT64_MAX, 0),
		.pid = (int)number_field(journal, "COREDUMP_PID", INT_MAX, 0),
		.uid = (uid_t)number_field(journal, "COREDUMP_UID", NO_UID, NO_UID),
		.signal_number = (int)number_field(journal, "COREDUMP_SIGNAL", INT_MAX, 0),
		.signal = text_field(journal, "COREDUMP_SIGNAL_NAME", arena),
		.name = text_field(journal, "COREDUMP_COMM", arena),
		.executable = text_field(journal, "COREDUMP_EXE", arena),
		.host = text_field(journal, "_HOSTNAME", arena),
		.unit = user_unit ? user_unit : text_field(journal, "COREDUMP_UNIT", arena),
		.package_name = text_field(journal, "COREDUMP_PACKAGE_NAME", arena),
		.package_version = text_field(journal, "COREDUMP_PACKAGE_VERSION", arena),
		.core_path = text_field(journal, "COREDUMP_FILENAME", arena),
		.truncated = number_field(journal, "COREDUMP_TRUNCATED", 1, 0),
		.dumpable = (int)number_field(journal, "COREDUMP_DUMPABLE", INT_MAX, UINT64_MAX),
	};

	if (!is_boot_id(entry.boot_id) || !entry.pid || entry.uid == NO_UID ||
	    entry.sender_uid == NO_UID)
		return (struct entry){ .origin = ORIGIN_FORGED };
	entry.origin = entry_origin(&entry, systemd_user ? systemd_user->pw_uid : NO_UID);
	entry.id = arena_printf(arena, "%" PRIu64 "-%s-%d", entry.time, entry.boot_id, entry.pid);
	return entry;
}

// The name is core.COMM.UID.BOOT.PID.TIME and perhaps an extension. COMM has its dots escaped.
static bool agrees_with_file_name(const struct entry *entry)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	const char *name = entry->core_path ? basename(entry->core_path) : "";

	if (!has_prefix(name, "core."))
		return false;

	const char *rest = strchrnul(name + strlen("core."), '.');
	const char *expected = arena_printf(&arena, ".%u.%s.%d.%" PRIu64 "?(.*)", entry->uid,
					    entry->boot_id, entry->pid, entry->time);

	return fnmatch(expected, rest, FNM_EXTMATCH) == 0;
}

enum entry_origin entry_origin(const struct entry *entry, uid_t systemd_uid)
{
	const char *unit = entry->sender_unit;
	bool from_systemd_user = entry->sender_uid == systemd_uid;

	// systemd-coredump logs as the user who crashed, or else as its own user or root.
	if (entry->sender_uid != entry->uid && entry->sender_uid != 0 && !from_systemd_user)
		return ORIGIN_FORGED;
	if (unit) {
		bool known = fnmatch("systemd-coredump@*.service", unit, 0) == 0 ||
			     strcmp(unit, "systemd-coredumpd.service") == 0;

		return known ? ORIGIN_SYSTEMD : ORIGIN_FORGED;
	}
	if (from_systemd_user)
		return ORIGIN_SYSTEMD;
	return agrees_with_file_name(entry) ? ORIGIN_UNPROVEN : ORIGIN_FORGED;
}
