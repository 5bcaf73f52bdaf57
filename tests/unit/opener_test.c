#include "unit.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "cli/workers/opener.h"
#include "folder.h"

#define USER 54321
#define OTHER 54322

static bool is_opened(uid_t owner, mode_t mode, uid_t crashed)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	char *folder = make_test_folder();
	const char *path = arena_printf(&arena, "%s/program", folder);

	assert_int_equal(close(creat(path, 0)), 0);
	assert_int_equal(chmod(folder, 0755) | chmod(path, mode) | chown(path, owner, owner), 0);

	AUTO_CLOSE int fd = opener_open_program(path, &(struct identity){ crashed, crashed });

	remove_test_folder(folder);
	return fd >= 0;
}

static void only_a_program_that_the_crashed_user_may_read_is_opened(void **state UNUSED)
{
	if (geteuid() != 0)
		skip();
	assert_true(is_opened(0, 0700, 0));
	assert_true(is_opened(USER, 0700, USER));
	assert_true(is_opened(0, 0755, USER));
	assert_false(is_opened(0, 0600, 0));
	assert_false(is_opened(0, 0700, USER));
	assert_false(is_opened(OTHER, 0700, 0));
	assert_false(is_opened(OTHER, 0755, USER));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_program_that_the_crashed_user_may_read_is_opened),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
