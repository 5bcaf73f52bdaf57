#include "unit.h"

#include <string.h>

#include "cli/run/core_setup.h"

static void patterns_say_where_cores_go(void **state UNUSED)
{
	static const struct {
		const char *pattern, *folder, *name_prefix;
		enum core_destination destination;
		bool has_subfolders, overwrites, uses_pid;
	} cases[] = {
		{ "core", ".", "core", CORES_IN_WORKING_FOLDER, false, true },
		{ "core", ".", "core", CORES_IN_WORKING_FOLDER, .uses_pid = true },
		{ "%e.%p.core", ".", "", CORES_IN_WORKING_FOLDER },
		{ "core.%%p", ".", "core.", CORES_IN_WORKING_FOLDER, false, true },
		{ "dumps/c-%P", "dumps", "c-", CORES_IN_WORKING_FOLDER },
		{ "/core.%e", "/", "core.", CORES_IN_ONE_FOLDER, false, true },
		{ "/var/crash/core.%p", "/var/crash", "core.", CORES_IN_ONE_FOLDER },
		{ "/var/crash/u%u/core.%p", "/var/crash", "core.", CORES_IN_ONE_FOLDER, true },
		{ "|/lib/systemd/systemd-coredump %P", "/var/lib/systemd/coredump", "core.",
		  CORES_IN_SYSTEMD },
		{ "@@/run/systemd/coredumpd/kernel", "/var/lib/systemd/coredump", "core.",
		  CORES_IN_SYSTEMD },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct core_setup setup = { 0 };

		core_setup_parse(&setup, cases[i].pattern, cases[i].uses_pid);
		assert_int_equal(setup.destination, cases[i].destination);
		assert_string_equal(setup.folder, cases[i].folder);
		assert_string_equal(setup.name_prefix, cases[i].name_prefix);
		assert_int_equal(setup.has_subfolders, cases[i].has_subfolders);
		assert_int_equal(setup.overwrites, cases[i].overwrites);
		core_setup_deinit(&setup);
	}
}

static void expect_obstacle(const char *pattern, rlim_t limit, const char *cause, const char *fix)
{
	struct core_setup setup = { .raised = { limit, limit } };
	struct core_obstacle obstacle;

	core_setup_parse(&setup, pattern, false);
	assert_int_equal(core_setup_obstacle(&setup, &obstacle), cause != NULL);
	if (cause) {
		assert_non_null(strstr(obstacle.cause, cause));
		assert_non_null(strstr(obstacle.fix, fix));
	}
	core_setup_deinit(&setup);
}

static void each_obstacle_has_its_fix(void **state UNUSED)
{
	expect_obstacle("core", RLIM_INFINITY, NULL, NULL);
	expect_obstacle("/tmp/core.%p", RLIM_INFINITY, NULL, NULL);
	expect_obstacle("core", 0, "hard limit", "--ulimit core=-1");
	expect_obstacle("", RLIM_INFINITY, "empty", "kernel.core_pattern=");
	expect_obstacle("|/usr/share/apport/apport %p", RLIM_INFINITY,
			"to /usr/share/apport/apport", "kernel.core_pattern=");
	expect_obstacle("/no/such/core", RLIM_INFINITY, "/no/such: No such", "-m 1777 /no/such");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(patterns_say_where_cores_go),
		cmocka_unit_test(each_obstacle_has_its_fix),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
