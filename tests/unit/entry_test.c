#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/watch/dump.h"
#include "unit.h"

#define SYSTEMD_UID 998
#define BOOT "0123456789abcdef0123456789abcdef"

static enum entry_origin origin(const char *unit, uid_t sender, const char *file)
{
	struct entry entry = { .boot_id = BOOT, .sender_unit = unit, .sender_uid = sender };

	entry.uid = 1000;
	entry.pid = 42;
	entry.time = 7000000;
	entry.core_path = file;
	return entry_origin(&entry, SYSTEMD_UID);
}

static void only_systemds_units_are_believed(UNUSED void **state)
{
	const char *file = "/x/core.a.1000." BOOT ".42.7000000.zst";

	assert_int_equal(origin("systemd-coredump@3-42-0.service", 1000, NULL), ORIGIN_SYSTEMD);
	assert_int_equal(origin("systemd-coredumpd.service", SYSTEMD_UID, NULL), ORIGIN_SYSTEMD);
	assert_int_equal(origin("user@1000.service", 1000, file), ORIGIN_FORGED);
	assert_int_equal(origin("systemd-coredump@3.scope", 1000, file), ORIGIN_FORGED);
	assert_int_equal(origin("cron.service", 0, file), ORIGIN_FORGED);
}

// A sender can end, and its pid pass to systemd-coredump, before journald looks up the unit.
static void no_user_speaks_for_another(UNUSED void **state)
{
	assert_int_equal(origin("systemd-coredumpd.service", 1001, NULL), ORIGIN_FORGED);
	assert_int_equal(origin(NULL, 1001, "/x/core.a.1000." BOOT ".42.7000000"), ORIGIN_FORGED);
}

static void without_a_unit_the_file_name_must_agree(UNUSED void **state)
{
	const char *others[] = {
		NULL,
		"",
		"/x/core.a",
		"/x/core.a.0." BOOT ".42.7000000.zst",
		"/x/core.a.1000." BOOT ".43.7000000.zst",
		"/x/core.a.1000." BOOT ".42.70000000.zst",
		"/x/core.a.0.b.1000." BOOT ".42.7000000.zst",
	};

	assert_int_equal(origin(NULL, SYSTEMD_UID, NULL), ORIGIN_SYSTEMD);
	assert_int_equal(origin(NULL, 1000, "/x/core.a.1000." BOOT ".42.7000000"), ORIGIN_UNPROVEN);
	assert_int_equal(origin(NULL, 1000, "/x/core..1000." BOOT ".42.7000000.xz"),
			 ORIGIN_UNPROVEN);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_int_equal(origin(NULL, 1000, others[i]), ORIGIN_FORGED);
}

static bool opens(const char *folder, const char *path)
{
	struct dump dump;
	struct error error;

	if (!dump_open_file(&(struct entry){ .core_path = path }, folder, &dump, &error))
		return false;
	assert_false(dump.is_users_own);
	close(dump.fd);
	return true;
}

static void a_core_is_a_plain_file_of_roots_in_the_folder(UNUSED void **state)
{
	char folder[] = "/tmp/dump.XXXXXX";
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	const char *path = arena_printf(&arena, "%s/core", mkdtemp(folder));

	assert_true(opens("/etc", "/etc/passwd"));
	assert_false(opens("/et", "/etc/passwd"));
	assert_false(opens("/usr", "/usr/../etc/passwd"));
	assert_false(opens("/etc", "/etc/."));

	assert_int_equal(symlink("/etc/passwd", path), 0);
	assert_false(opens(folder, path));
	unlink(path);

	assert_int_equal(mkfifo(path, 0600), 0);
	assert_false(opens(folder, path));
	unlink(path);

	close(creat(path, 0600));
	assert_true(geteuid() != 0 || chown(path, 1000, 1000) == 0);
	assert_false(opens(folder, path));
	unlink(path);
	rmdir(folder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_systemds_units_are_believed),
		cmocka_unit_test(no_user_speaks_for_another),
		cmocka_unit_test(without_a_unit_the_file_name_must_agree),
		cmocka_unit_test(a_core_is_a_plain_file_of_roots_in_the_folder),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
