#include "cli/watch/archive.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/map.h"
#include "cli/number.h"
#include "cli/watch/durable.h"

// One crash loop takes about this part of the size limit, however large its reports are.
#define MAX_REPEATS_SHARE 16

// One user's reports, as pruning goes through them.
struct share {
	uid_t uid;
	uint64_t size;
	size_t next; // no older file of this user is left
};

static bool parse_name(struct arena *arena, struct archive_file *file)
{
	char *rest = arena_strdup(arena, file->name);
	const char *parts[4];
	uint64_t uid;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		parts[i] = strsep(&rest, ".");
	if (!rest || strcmp(rest, "json") != 0 || !number_parse(parts[1], 0, UINT32_MAX, &uid))
		return false;
	file->key = (struct report_key){ parts[0], (uid_t)uid, parts[2] };
	return number_parse(parts[3], 1, INT64_MAX, &file->occurrences);
}

static void list_file(struct archive *archive, const char *name)
{
	struct archive_file file = { .name = arena_strdup(&archive->arena, name) };
	struct stat status;

	if (!parse_name(&archive->arena, &file) ||
	    fstatat(archive->folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return;
	file.size = (uint64_t)MAX(status.st_blocks * 512, status.st_size);
	file.modified = status.st_mtim;
	vec_push(&archive->files, file);
}

static int compare_age(const void *left, const void *right)
{
	const struct archive_file *a = left, *b = right;

	if (a->modified.tv_sec != b->modified.tv_sec)
		return COMPARE(a->modified.tv_sec, b->modified.tv_sec);
	return COMPARE(a->modified.tv_nsec, b->modified.tv_nsec) ?: strcmp(a->name, b->name);
}

bool archive_init(struct archive *archive, int folder, struct archive_limits limits,
		  struct error *error)
{
	*archive = (struct archive){ .folder = folder, .limits = limits };

	struct dirent **names;
	int count = scandirat(folder, ".", &names, NULL, NULL);

	if (count < 0)
		return error_set(error, "cannot list the reports: %m");
	for (int i = 0; i < count; i++) {
		list_file(archive, names[i]->d_name);
		free(names[i]);
	}
	free(names);
	if (archive->files.count)
		qsort(archive->files.items, archive->files.count, sizeof(struct archive_file),
		      compare_age);
	return true;
}

void archive_deinit(struct archive *archive)
{
	vec_deinit(&archive->files);
	arena_deinit(&archive->arena);
}

static const struct archive_file *find_crash(const struct archive *archive, const char *crash_id)
{
	for (size_t i = 0; i < archive->files.count; i++) {
		const struct archive_file *file = &archive->files.items[i];

		if (strcmp(file->key.crash_id, crash_id) == 0)
			return file;
	}
	return NULL;
}

// The report that a new one replaces and counts, once there are enough like it. Users are kept
// apart, since anyone can crash with another's fingerprint.
static const struct archive_file *find_superseded(const struct archive *archive,
						  const struct report_key *key)
{
	const struct archive_file *newest = NULL;
	uint64_t count = 0, size = 0;

	for (size_t i = 0; i < archive->files.count; i++) {
		const struct archive_file *file = &archive->files.items[i];

		if (file->key.uid == key->uid &&
		    strcmp(file->key.fingerprint, key->fingerprint) == 0) {
			newest = file;
			count++;
			size += file->size;
		}
	}

	bool enough = count >= archive->limits.repeats ||
		      size >= archive->limits.size / MAX_REPEATS_SHARE;

	return enough ? newest : NULL;
}

uint64_t archive_occurrences(const struct archive *archive, const struct report_key *key)
{
	const struct archive_file *stored = find_crash(archive, key->crash_id);
	const struct archive_file *superseded = find_superseded(archive, key);

	if (stored)
		return stored->occurrences;
	return superseded ? superseded->occurrences + 1 : 1;
}

const char *archive_add(struct archive *archive, const struct report_key *key, struct bytes json,
			struct error *error)
{
	const struct archive_file *stored = find_crash(archive, key->crash_id);
	const struct archive_file *superseded = stored ? NULL : find_superseded(archive, key);
	int folder = archive->folder;

	// The core has probably expired since, so the first report is the better one.
	if (stored && strcmp(stored->key.fingerprint, key->fingerprint) != 0)
		return stored->name;

	const char *name =
		arena_printf(&archive->arena, "%s.%u.%s.%" PRIu64 ".json", key->crash_id, key->uid,
			     key->fingerprint, archive_occurrences(archive, key));

	// Renaming the superseded report is the one step that counts this crash. If the process
	// dies after it, the next one finds the crash stored and only renews the content.
	if (durable_stage(folder, json) &&
	    (!superseded || renameat(folder, superseded->name, folder, name) == 0) &&
	    durable_commit(folder, name))
		return name;
	error_set(error, "cannot store the report: %m");
	return NULL;
}

static void delete_oldest(const struct archive *archive, struct share *share)
{
	while (archive->files.items[share->next].key.uid != share->uid)
		share->next++;

	const struct archive_file *file = &archive->files.items[share->next++];

	unlinkat(archive->folder, file->name, 0);
	share->size -= file->size;
}

// Takes from whoever holds the most, so that no user can push out the reports of another.
static void prune_by_size(const struct archive *archive, size_t first)
{
	CLEANUP(map_deinit) struct map by_uid = { 0 };
	AUTO_FREE struct share *shares = NEW_ARRAY(struct share, archive->files.count);
	size_t share_count = 0;
	uint64_t total = 0;

	for (size_t i = first; i + 1 < archive->files.count; i++) {
		const struct archive_file *file = &archive->files.items[i];
		struct share **share = (struct share **)map_slot_number(&by_uid, file->key.uid);

		if (!*share) {
			*share = &shares[share_count++];
			**share = (struct share){ .uid = file->key.uid, .next = i };
		}
		(*share)->size += file->size;
		total += file->size;
	}
	while (total > archive->limits.size) {
		struct share *largest = shares;

		for (struct share *share = shares; share < shares + share_count; share++) {
			if (share->size > largest->size)
				largest = share;
		}
		total -= largest->size;
		delete_oldest(archive, largest);
		total += largest->size;
	}
}

void archive_prune(const struct archive *archive, int64_t now)
{
	size_t expired = 0;

	for (; expired < archive->files.count; expired++) {
		const struct archive_file *file = &archive->files.items[expired];

		if (now - file->modified.tv_sec <= (int64_t)archive->limits.age)
			break;
		unlinkat(archive->folder, file->name, 0);
	}
	prune_by_size(archive, expired);
}
