#include "cli/watch/record.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#include "base/limits.h"
#include "cli/folders.h"
#include "cli/input.h"
#include "cli/message.h"
#include "cli/watch/describe.h"
#include "cli/watch/dump.h"
#include "cli/workers/pool.h"

// With less free space than this, a disk is full. With more, what does not fit is too large.
#define MAX_FREE_SPACE (16 * MIB)

struct crash {
	const struct recorder *recorder;
	struct arena arena;
	struct entry entry;
	struct dump dump;
	struct error no_core; // why `dump` has none, or why it gave no report
	struct archive archive;
	bool disk_was_full; // at the start
};

static void crash_deinit(struct crash *crash)
{
	close_indirect(&crash->dump.fd);
	archive_deinit(&crash->archive);
	arena_deinit(&crash->arena);
}

static struct report_key key_of(const struct crash *crash, const char *fingerprint)
{
	// It comes from a worker, which a core may have taken over, and goes into a file's name.
	bool valid = fingerprint && !fingerprint[strspn(fingerprint, "0123456789abcdef")];

	return (struct report_key){ crash->entry.id, crash->entry.uid, valid ? fingerprint : "" };
}

static void amend(void *context, struct report *report)
{
	const struct crash *crash = context;
	struct report_key key = key_of(crash, report->crash.fingerprint);

	describe_system(report, &crash->entry);
	report->system->occurrences = archive_occurrences(&crash->archive, &key);
}

static bool announce(struct crash *crash, const char *name, const struct report_key *key,
		     const char *cause, const char *summary, struct error *error)
{
	const struct entry *entry = &crash->entry;
	struct arena *arena = &crash->arena;
	AUTO_FREE char *safe_cause = output_safe_text(cause);
	AUTO_FREE char *safe_summary = output_safe_text(summary);
	AUTO_FREE char *program = output_safe_text(entry->executable ?: entry->name ?: "unknown");
	AUTO_FREE char *unit = entry->unit ? output_safe_text(entry->unit) : NULL;
	uint64_t occurrences = archive_occurrences(&crash->archive, key);
	const struct journal_value values[] = {
		{ "MESSAGE", arena_printf(arena, "%s[%d]: %s", program, entry->pid, safe_summary) },
		{ "PRIORITY", "3" },
		{ "SYSLOG_IDENTIFIER", "corewalk" },
		{ "COREWALK_SUMMARY", safe_summary },
		{ "COREWALK_CAUSE", safe_cause },
		{ "COREWALK_FINGERPRINT", key->fingerprint },
		{ "COREWALK_OCCURRENCES", arena_printf(arena, "%" PRIu64, occurrences) },
		{ "COREWALK_REPORT",
		  arena_printf(arena, "%s/%s", crash->recorder->folder_path, name) },
		{ "COREWALK_EXE", program },
		{ "COREWALK_PID", arena_printf(arena, "%d", entry->pid) },
		{ "COREWALK_UID", arena_printf(arena, "%u", entry->uid) },
		{ "COREWALK_UNIT", unit },
	};

	return journal_announce(&crash->recorder->sd, entry->id, values, ARRAY_SIZE(values), error);
}

static bool publish(struct crash *crash, struct bytes json, const char *fingerprint,
		    const char *cause, const char *summary, struct error *error)
{
	// Recorders take turns here. A lock belongs to an open file, so each opens the folder anew.
	AUTO_CLOSE int turn = openat(crash->recorder->folder, ".", O_RDONLY | O_CLOEXEC);

	if (turn < 0 || flock(turn, LOCK_EX) < 0)
		return error_set(error, "cannot lock the reports: %m");
	// Two can have come to one entry, if one of them found its own vacuumed.
	if (journal_has_announced(&crash->recorder->sd, crash->entry.id))
		return true;

	struct report_key key = key_of(crash, fingerprint);
	const char *name = archive_add(&crash->archive, &key, json, error);

	return name && announce(crash, name, &key, cause, summary, error);
}

static bool publish_without_core(struct crash *crash, struct error *error)
{
	struct report *report = describe_without_core(&crash->entry, crash->no_core.message);
	AUTO_FREE char *text = NULL;
	size_t size = 0;
	FILE *stream = must_allocate(open_memstream(&text, &size));

	amend(crash, report);

	bool done = output_report(&(struct output){ stream, FORMAT_JSON, false }, report, error);

	fclose(stream);
	done = done &&
	       publish(crash, (struct bytes){ (uint8_t *)text, size }, report->crash.fingerprint,
		       report->crash.cause, report->crash.summary, error);
	report_close(report);
	return done;
}

static bool is_full(const char *folder)
{
	struct statvfs disk;

	if (statvfs(folder, &disk) < 0)
		return false;
	return disk.f_bavail * disk.f_frsize < MAX_FREE_SPACE || (disk.f_files && !disk.f_favail);
}

static bool disk_is_full(const struct recorder *recorder)
{
	return is_full(recorder->folder_path) || is_full(scratch_folder());
}

// A worker passes on the text of a failure, and no errno.
static bool lacked_space(const struct error *failure)
{
	return strstr(failure->message, strerror(ENOSPC)) != NULL;
}

// Only a full disk is worth waiting for: the crashes after this one wait too.
static bool do_without_core(struct crash *crash, struct error *error)
{
	if (lacked_space(&crash->no_core) &&
	    (crash->disk_was_full || disk_is_full(crash->recorder)))
		return error_set(error, "%s", crash->no_core.message);
	return publish_without_core(crash, error);
}

static bool publish_outcome(struct crash *crash, struct outcome *outcome, struct error *error)
{
	const struct digest *digest = &outcome->digest;
	struct bytes json;

	if (outcome->kind != OUTCOME_REPORT ||
	    !input_read_all(outcome->rendered, LIMIT_WATCH_REPORT_SIZE, &json, &outcome->error)) {
		error_set(&crash->no_core, "the core could not be analysed: %s",
			  outcome->error.message);
		return do_without_core(crash, error);
	}

	bool done =
		publish(crash, json, digest->fingerprint, digest->cause, digest->summary, error);

	free((void *)json.data);
	if (done || !lacked_space(error))
		return done;
	crash->no_core = *error;
	return do_without_core(crash, error);
}

static bool analyze_and_publish(struct crash *crash, struct error *error)
{
	const struct recorder *recorder = crash->recorder;
	struct account account = account_choose(crash->entry.uid, crash->dump.is_users_own,
						&recorder->dedicated_user, &crash->arena);
	const struct worker_settings settings = {
		.analysis.max_frames = DEFAULT_MAX_FRAMES,
		.format = FORMAT_JSON,
		.amend = amend,
		.context = crash,
		.identity = &account.identity,
		.cache_folder = account.cache_folder,
		.private_program = account.is_dedicated ? crash->entry.executable : NULL,
		.program_user = &account.crashed_user,
		.seconds = recorder->seconds,
		.memory = recorder->memory,
	};
	struct pool *pool = pool_open(&settings, 1, NULL);
	CLEANUP(outcome_deinit) struct outcome outcome;

	pool_submit(pool, take_fd(&crash->dump.fd), crash->dump.path, false);
	pool_next(pool, &outcome);
	pool_close(pool);
	return publish_outcome(crash, &outcome, error);
}

static void open_core(struct crash *crash, const struct journal *journal)
{
	if (crash->entry.core_path) {
		dump_open_file(&crash->entry, SYSTEMD_CORE_FOLDER, &crash->dump, &crash->no_core);
		return;
	}

	struct bytes core = journal_field(journal, "COREDUMP");

	if (core.data)
		dump_copy_field(&crash->entry, core, &crash->dump, &crash->no_core);
	else
		error_set(&crash->no_core, "systemd-coredump stored no core");
}

static enum journal_result load(struct crash *crash, const struct journal_place *place,
				bool with_core, struct error *error)
{
	CLEANUP(journal_deinit) struct journal journal;
	enum journal_result result = journal_init_at(&journal, &crash->recorder->sd, place, error);

	if (result != JOURNAL_FOUND)
		return result;
	crash->entry = entry_read(&journal, &crash->arena);
	if (!with_core)
		error_set(&crash->no_core, "corewalk was killed each time it tried the core");
	else if (crash->entry.origin != ORIGIN_FORGED)
		open_core(crash, &journal);
	return result;
}

bool record_entry(const struct recorder *recorder, const struct journal_place *place,
		  bool with_core, struct error *error)
{
	CLEANUP(crash_deinit) struct crash crash = { .recorder = recorder, .dump.fd = -1 };

	crash.disk_was_full = disk_is_full(recorder);

	enum journal_result result = load(&crash, place, with_core, error);

	if (result == JOURNAL_ABSENT)
		message("a core-dump entry was vacuumed before its turn came");
	if (result != JOURNAL_FOUND)
		return result == JOURNAL_ABSENT;
	if (crash.entry.origin == ORIGIN_FORGED ||
	    (crash.entry.origin == ORIGIN_UNPROVEN && crash.dump.fd < 0)) {
		message("ignored a core-dump entry that cannot be shown to be systemd-coredump's");
		return true;
	}
	if (journal_has_announced(&recorder->sd, crash.entry.id))
		return true;
	if (!archive_init(&crash.archive, recorder->folder, recorder->limits, error))
		return false;
	if (crash.dump.fd < 0)
		return do_without_core(&crash, error);
	return analyze_and_publish(&crash, error);
}
