// The queue, with real processes whose recording does what the entry's cursor says.
#include "unit.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

#include "cli/watch/queue.h"

// Shared with the recorders.
struct scene {
	struct queue queue;
	_Atomic bool may_finish;
	_Atomic unsigned calls, calls_with_core, recorded;
	char places[256]; // each that was advanced to, as " BOOT:CURSOR"
};

static bool record(void *context, const struct journal_place *entry, bool with_core)
{
	struct scene *scene = context;
	unsigned earlier_calls = scene->calls++;

	scene->calls_with_core += with_core;
	while (has_prefix(entry->cursor, "slow") && !scene->may_finish)
		usleep(1000);
	if (strcmp(entry->cursor, "fatal") == 0)
		raise(SIGKILL);
	if (strcmp(entry->cursor, "later") == 0 && earlier_calls == 0)
		return false;
	scene->recorded++;
	return true;
}

static void advance(void *context, const struct journal_place *entry)
{
	struct scene *scene = context;
	size_t used = strlen(scene->places);

	snprintf(scene->places + used, sizeof(scene->places) - used, " %s:%s", entry->boot_id,
		 entry->cursor);
}

static int set_up(void **state)
{
	struct scene *scene = mmap(NULL, sizeof(*scene), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	scene->queue = (struct queue){ record, advance, scene };
	*state = scene;
	alarm(300); // a queue that is stuck fails
	return 0;
}

static int tear_down(void **state)
{
	return munmap(*state, sizeof(struct scene));
}

static void add(struct scene *scene, char boot, const char *cursor, uid_t uid)
{
	queue_add(&scene->queue, &(struct journal_place){ { boot }, .cursor = cursor }, uid);
}

static void work_until_left(struct scene *scene, size_t count)
{
	while (scene->queue.tasks.count > count)
		queue_work(&scene->queue);
}

static void a_slow_core_holds_up_only_its_user_and_the_place(void **state)
{
	struct scene *scene = *state;

	add(scene, 'a', "slow", 1);
	add(scene, 'a', "2", 2);
	add(scene, 'a', "3", 1);
	add(scene, 'b', "4", 2);
	add(scene, 'a', "5", 2);
	add(scene, 'a', "6", 3);
	work_until_left(scene, 2);
	assert_int_equal(scene->recorded, 4);
	assert_string_equal(scene->places, " b:4");

	scene->may_finish = true;
	work_until_left(scene, 0);
	assert_int_equal(scene->calls, 6);
	assert_string_equal(scene->places, " b:4 a:2 a:6");
}

static void only_four_run_at_once(void **state)
{
	struct scene *scene = *state;

	for (uid_t uid = 0; uid < 6; uid++)
		add(scene, 'a', "slow", uid);
	while (scene->calls < 4)
		usleep(1000);
	queue_work(&scene->queue);
	assert_int_equal(scene->calls, 4);

	scene->may_finish = true;
	work_until_left(scene, 0);
	assert_int_equal(scene->recorded, 6);
}

static void a_failure_is_tried_again_before_the_users_next(void **state)
{
	struct scene *scene = *state;

	add(scene, 'a', "later", 1);
	add(scene, 'a', "2", 1);
	work_until_left(scene, 0);
	assert_int_equal(scene->calls, 3);
	assert_string_equal(scene->places, " a:later a:2");
}

static void a_fatal_entry_loses_its_core_and_is_then_passed(void **state)
{
	struct scene *scene = *state;

	add(scene, 'a', "fatal", 1);
	work_until_left(scene, 0);
	assert_int_equal(scene->calls_with_core, 3);
	assert_int_equal(scene->calls, 4);
	assert_string_equal(scene->places, " a:fatal");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_slow_core_holds_up_only_its_user_and_the_place),
		TEST(only_four_run_at_once),
		TEST(a_failure_is_tried_again_before_the_users_next),
		TEST(a_fatal_entry_loses_its_core_and_is_then_passed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
