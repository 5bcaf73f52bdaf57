#include <string.h>
#include <sys/mman.h>

#include "random_report.h"
#include "stored/stored.h"
#include "unit.h"

static int file_of(const char *text, size_t size)
{
	int fd = memfd_create("stored", 0);

	assert_int_equal(pwrite(fd, text, size, 0), size);
	return fd;
}

static enum stored_status read_into(struct groups *groups, const char *text, struct error *error)
{
	AUTO_CLOSE int fd = file_of(text, strlen(text));

	return stored_read(fd, &(struct stored_sink){ .groups = groups }, error);
}

static void a_stored_report_renders_the_same_in_every_format(void **state)
{
	for (uint64_t seed = 0; seed < 500; seed++) {
		struct report *original = random_report(seed);
		AUTO_FREE char *json =
			rendered_report(original, seed % 2 ? FORMAT_JSON : FORMAT_NDJSON);
		struct error error = { "" };
		struct report *stored = stored_parse_report(
			(struct bytes){ (uint8_t *)json, strlen(json) }, &error);

		assert_string_equal(error.message, "");
		for (enum format format = FORMAT_TEXT; format_writes_report(format); format++) {
			AUTO_FREE char *expected = rendered_report(original, format);
			AUTO_FREE char *again = rendered_report(stored, format);

			assert_string_equal(again, expected);
		}
		report_close(original);
		report_close(stored);
	}
}

// Paths repeat, as they do between the machines of a matrix.
static struct report *crash_number(uint64_t number)
{
	struct report *report = random_report(number);

	report->crash.fingerprint =
		number % 7 ? arena_printf(&report->arena, "%x", (int)number % 5) : NULL;
	report->core_path = arena_printf(&report->arena, "core.%d", (int)number % 11);
	report->pid = (int)number;
	report->system = NULL;
	return report;
}

static char *finished_json(struct groups *groups)
{
	groups_finish(groups, NULL);

	char *json = rendered_groups(groups, FORMAT_JSON);

	groups_deinit(groups);
	return json;
}

static void shards_in_any_order_merge_into_the_groups_of_one_run(void **state)
{
	enum {
		CRASHES = 61,
		SHARDS = 3
	}; // a prime, so that every stride visits each crash
	struct groups whole = { 0 };
	struct error error;

	for (uint64_t i = 0; i < CRASHES; i++)
		groups_add_report(&whole, crash_number(i));

	AUTO_FREE char *expected = finished_json(&whole);

	for (uint64_t seed = 0, stride = 1; stride < CRASHES; stride += 3) {
		struct groups shards[SHARDS] = { 0 }, merged = { 0 };

		for (uint64_t i = 0; i < CRASHES; i++) {
			struct report *report = crash_number(i * stride % CRASHES);
			struct groups *shard = &shards[random_below(&seed, SHARDS)];

			if (groups_add_repeat(shard, report->crash.fingerprint, report->core_path))
				report_close(report);
			else
				groups_add_report(shard, report);
		}
		for (size_t i = 0; i < SHARDS; i++) {
			AUTO_FREE char *json = finished_json(&shards[i]);

			assert_int_equal(read_into(&merged, json, &error), STORED_OK);
		}

		AUTO_FREE char *json = finished_json(&merged);

		assert_string_equal(json, expected);
	}
}

static char *small_triage_result(void)
{
	struct groups groups = { 0 };

	groups_add_report(&groups, crash_number(1));
	groups_add_failure(&groups, "core.x", "it is empty");
	return finished_json(&groups);
}

static void a_baseline_cut_anywhere_is_an_error(void **state)
{
	AUTO_FREE char *json = small_triage_result();
	size_t whole = strlen(json) - 1; // without its newline
	AUTO_CLOSE int fd = file_of(json, whole);

	for (size_t size = whole + 1; size-- > 0;) {
		CLEANUP(baseline_deinit) struct baseline baseline = { 0 };
		struct error error = { "" };

		assert_int_equal(ftruncate(fd, (off_t)size), 0);
		lseek(fd, 0, SEEK_SET);
		assert_int_equal(stored_read_baseline(fd, &baseline, &error), size == whole);
		assert_int_equal(error.message[0] == '\0', size == whole);
	}
}

static void damaged_json_is_refused_with_a_cause_or_renders(void **state)
{
	static const char damage[] = "{}[]\",:\\0-9ntx \n\xff";
	AUTO_FREE char *json = small_triage_result();

	for (uint64_t seed = 0, round = 0; round < 3000; round++) {
		CLEANUP(groups_deinit) struct groups groups = { 0 };
		AUTO_FREE char *copy = strdup(json);
		struct error error = { "" };

		copy[random_below(&seed, strlen(json))] =
			damage[random_below(&seed, sizeof(damage))];

		enum stored_status status = read_into(&groups, copy, &error);

		assert_int_equal(status == STORED_OK, error.message[0] == '\0');
		groups_finish(&groups, NULL);
		free(rendered_groups(&groups, round % 2 ? FORMAT_JSON : FORMAT_TEXT));
	}
}

static void json_of_other_tools_is_foreign(void **state)
{
	static const char *const texts[] = {
		"{}",
		"{\"name\": \"x\", \"schema_version\": 1}",
		"{\"schema_version\": \"1.3.0\", \"groups\": [], \"errors\": []}",
		"{\"errors\": [{\"message\": \"m\"}], \"groups\": [{\"count\": 1}]}",
		"{ // a comment\n}",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		CLEANUP(groups_deinit) struct groups groups = { 0 };
		struct error error;

		assert_int_equal(read_into(&groups, texts[i], &error), STORED_FOREIGN);
		assert_int_equal(groups.all.count + groups.failures.count, 0);
	}
}

static bool refuse(void *context, const struct report *report, struct error *error)
{
	++*(int *)context;
	return error_set(error, "disk full");
}

static void a_visitor_stops_the_reading_with_its_own_error(void **state)
{
	AUTO_FREE char *json = small_triage_result();
	AUTO_CLOSE int fd = file_of(json, strlen(json));
	struct error error;
	int visits = 0;

	assert_int_equal(pwrite(fd, json, strlen(json), (off_t)strlen(json)), strlen(json));
	assert_int_equal(stored_read(fd, &(struct stored_sink){ refuse, &visits }, &error),
			 STORED_FAILED);
	assert_int_equal(visits, 1);
	assert_string_equal(error.message, "disk full");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stored_report_renders_the_same_in_every_format),
		cmocka_unit_test(shards_in_any_order_merge_into_the_groups_of_one_run),
		cmocka_unit_test(a_baseline_cut_anywhere_is_an_error),
		cmocka_unit_test(damaged_json_is_refused_with_a_cause_or_renders),
		cmocka_unit_test(json_of_other_tools_is_foreign),
		cmocka_unit_test(a_visitor_stops_the_reading_with_its_own_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
