#include "debuginfo/unit_table.h"
#include "unit.h"

// The one that starts last, then the shortest, then the first in the file.
static const struct code_range *innermost(const struct code_range *all, size_t count, uint64_t addr)
{
	const struct code_range *best = NULL;

	for (const struct code_range *each = all; each < all + count; each++) {
		if (range_holds(each->range, addr) &&
		    (!best || each->range.start > best->range.start ||
		     (each->range.start == best->range.start && each->range.end < best->range.end)))
			best = each;
	}
	return best;
}

static void overlapping_ranges_leave_each_address_to_the_innermost(UNUSED void **state)
{
	for (uint64_t round = 0, seed = 1; round < 500; round++) {
		struct code_range all[12];
		size_t count = random_below(&seed, ARRAY_SIZE(all) + 1);
		CLEANUP(vec_cleanup) code_ranges ranges = { 0 };

		for (size_t i = 0; i < count; i++) {
			uint64_t start = random_below(&seed, 30);

			all[i] =
				(struct code_range){ { start, start + 1 + random_below(&seed, 10) },
						     i };
			vec_push(&ranges, all[i]);
		}
		code_ranges_finish(&ranges);
		for (uint64_t addr = 0; addr < 42; addr++) {
			const struct code_range *expected = innermost(all, count, addr);
			const struct code_range *found =
				RANGE_FIND(ranges.items, ranges.count, addr);

			assert_int_equal(found ? found->offset : count,
					 expected ? expected->offset : count);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(overlapping_ranges_leave_each_address_to_the_innermost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
