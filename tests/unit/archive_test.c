#include "cli/watch/archive.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "unit.h"

struct folder {
	char path[32];
	int fd;
	struct archive archive;
	int64_t clock; // each report is a second newer than the last
};

static void list(struct folder *folder)
{
	struct archive_limits limits = folder->archive.limits;
	struct error error;

	archive_deinit(&folder->archive);
	assert_true(archive_init(&folder->archive, folder->fd, limits, &error));
}

static int set_up(void **state)
{
	struct folder *folder = *state = NEW(struct folder);

	folder->fd = open(mkdtemp(strcpy(folder->path, "/tmp/archive.XXXXXX")), O_RDONLY);
	folder->archive.limits = (struct archive_limits){ .age = 1000, .size = GIB, .repeats = 3 };
	list(folder);
	return 0;
}

static int tear_down(void **state)
{
	struct folder *folder = *state;

	list(folder);
	vec_for_each(file, &folder->archive.files)
		unlinkat(folder->fd, file->name, 0);

	int status = rmdir(folder->path); // fails if anything else was left

	archive_deinit(&folder->archive);
	close(folder->fd);
	free(folder);
	return status;
}

static void add(struct folder *folder, unsigned crash, uid_t uid, unsigned fingerprint)
{
	static const uint8_t json[64 * KIB] = { '{' };
	struct arena *arena = &folder->archive.arena;
	struct report_key key = { arena_printf(arena, "%u", crash), uid,
				  arena_printf(arena, "%x", fingerprint) };
	struct error error;
	const char *name =
		archive_add(&folder->archive, &key, (struct bytes){ json, sizeof(json) }, &error);
	struct timespec now = { .tv_sec = ++folder->clock };

	assert_non_null(name);
	assert_int_equal(utimensat(folder->fd, name, (struct timespec[]){ now, now }, 0), 0);
	list(folder);
}

// The files, oldest first.
static void assert_names(struct folder *folder, const char *expected)
{
	const char *names = "";

	list(folder);
	vec_for_each(file, &folder->archive.files)
		names = arena_printf(&folder->archive.arena, "%s%s ", names, file->name);
	assert_string_equal(names, expected);
}

static void repeats_replace_the_latest_and_are_counted(void **state)
{
	for (unsigned crash = 1; crash <= 6; crash++)
		add(*state, crash, 0, 0xa);
	assert_names(*state, "1.0.a.1.json 2.0.a.1.json 6.0.a.4.json ");
}

static void another_users_crash_is_no_repeat(void **state)
{
	for (unsigned crash = 1; crash <= 4; crash++)
		add(*state, crash, crash < 4 ? 0 : 1000, 0xa);
	assert_names(*state, "1.0.a.1.json 2.0.a.1.json 3.0.a.1.json 4.1000.a.1.json ");
}

static void large_repeats_are_counted_sooner(void **state)
{
	struct folder *folder = *state;

	folder->archive.limits.size = MIB;
	for (unsigned crash = 1; crash <= 3; crash++)
		add(folder, crash, 0, 0xa);
	assert_names(folder, "3.0.a.3.json ");
}

static void a_replay_with_another_result_keeps_the_first(void **state)
{
	add(*state, 1, 0, 0xa);
	add(*state, 1, 0, 0xb);
	assert_names(*state, "1.0.a.1.json ");
}

static void a_half_written_report_is_cleared(void **state)
{
	struct folder *folder = *state;

	close(openat(folder->fd, ".staged", O_WRONLY | O_CREAT, 0644));
	add(folder, 1, 0, 0xa);
	assert_names(folder, "1.0.a.1.json ");
}

static void each_crash_counts_once_however_often_it_is_replayed(void **state)
{
	struct folder *folder = *state;
	uint64_t seed = 6, counted = 0;

	for (unsigned crash = 0; crash < 60; crash++) {
		uid_t uid = random_below(&seed, 2);
		unsigned fingerprint = random_below(&seed, 2);

		do
			add(folder, crash, uid, fingerprint);
		while (random_below(&seed, 3) == 0);
	}
	vec_for_each(file, &folder->archive.files)
		counted += file->occurrences;
	assert_int_equal(counted, 60);
	assert_int_equal(folder->archive.files.count, 2 * 2 * 3);
}

static void old_reports_go_and_other_files_stay(void **state)
{
	struct folder *folder = *state;

	close(openat(folder->fd, "notes.json", O_WRONLY | O_CREAT, 0644));
	utimensat(folder->fd, "notes.json", (struct timespec[2]){ 0 }, 0);
	for (unsigned crash = 1; crash <= 3; crash++)
		add(folder, crash, 0, crash);
	archive_prune(&folder->archive, 1002);
	assert_names(folder, "2.0.2.1.json 3.0.3.1.json ");
	assert_int_equal(unlinkat(folder->fd, "notes.json", 0), 0);
}

static void a_flood_pushes_out_only_its_own_users_reports(void **state)
{
	struct folder *folder = *state;

	for (unsigned crash = 1; crash <= 8; crash++)
		add(folder, crash, crash == 1 ? 0 : 1000, crash);
	folder->archive.limits.size = 3 * folder->archive.files.items[0].size;
	archive_prune(&folder->archive, 10);
	assert_names(folder, "1.0.1.1.json 6.1000.6.1.json 7.1000.7.1.json 8.1000.8.1.json ");

	folder->archive.limits.size = 1;
	archive_prune(&folder->archive, 10);
	assert_names(folder, "8.1000.8.1.json ");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(repeats_replace_the_latest_and_are_counted),
		TEST(another_users_crash_is_no_repeat),
		TEST(large_repeats_are_counted_sooner),
		TEST(a_replay_with_another_result_keeps_the_first),
		TEST(a_half_written_report_is_cleared),
		TEST(each_crash_counts_once_however_often_it_is_replayed),
		TEST(old_reports_go_and_other_files_stay),
		TEST(a_flood_pushes_out_only_its_own_users_reports),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
