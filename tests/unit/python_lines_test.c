#include "runtime/python_code.h"
#include "unit.h"

static void pairs_of_3_10(void **state)
{
	// Two units on line 11, one without a line, then a step of 127 + 73 and one back.
	struct bytes table = BYTES("\x04\x01\x02\x80\x00\x7f\x02\x49\x02\xff");
	const unsigned lines[] = { 11, 11, 0, 211, 210, 0 };

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		assert_int_equal(python_line_at(table, 10, 10, (int64_t)i), lines[i]);
}

static void entries_of_3_11(void **state)
{
	struct bytes table = BYTES("\x81\x00"			// short form, two units
				   "\xe0\x01\x02"		// one line, + 2
				   "\xf8"			// no line
				   "\xe8\x48\x03"		// no columns, + 100
				   "\xf0\x07\x00\x41\x01\x01"); // long form, - 3
	const unsigned lines[] = { 10, 10, 12, 0, 112, 109, 0 };

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		assert_int_equal(python_line_at(table, 11, 10, (int64_t)i), lines[i]);
}

static void a_frame_that_has_not_started_is_on_the_first_line(void **state)
{
	assert_int_equal(python_line_at(BYTES("\xe0\x01\x02"), 12, 7, -1), 7);
	assert_int_equal(python_line_at(BYTES("\xe0\x01\x02"), 12, 7, -2), 0);
}

static void a_cut_table_gives_the_same_line_or_none(void **state)
{
	uint64_t seed = 1;

	for (int round = 0; round < 20000; round++) {
		uint8_t data[24];
		unsigned minor = 10 + round % 2;
		int64_t index = (int64_t)random_below(&seed, 60);

		for (size_t i = 0; i < sizeof(data); i++)
			data[i] = (uint8_t)random_below(&seed, 256);

		struct bytes whole = { data, sizeof(data) };
		struct bytes cut = { data, random_below(&seed, sizeof(data)) };
		unsigned line = python_line_at(cut, minor, 1000, index);

		if (line)
			assert_int_equal(line, python_line_at(whole, minor, 1000, index));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pairs_of_3_10),
		cmocka_unit_test(entries_of_3_11),
		cmocka_unit_test(a_frame_that_has_not_started_is_on_the_first_line),
		cmocka_unit_test(a_cut_table_gives_the_same_line_or_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
