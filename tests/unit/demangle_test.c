#include <stdio.h>
#include <string.h>

#include "base/limits.h"
#include "debuginfo/demangle.h"
#include "unit.h"

static void symbols_lose_what_is_not_their_name(UNUSED void **state)
{
	static const char *const cases[][3] = {
		{ "main", "main", "" },
		{ "memcpy@@GLIBC_2.14", "memcpy", "" },
		{ "post.part.0.cold", "post", ".part.0.cold" },
		{ "nested.3", "nested", ".3" },
		{ "puts@plt", "puts@plt", "" },
		{ "_ZN4shop5weighIiEEvT_.isra.0", "shop::weigh<int>", ".isra.0" },
		{ "_ZNKSt6vectorIiSaIiEE4sizeEv@GLIBCXX_3.4",
		  "std::vector<int, std::allocator<int> >::size", "" },
		{ "_ZN4core9panicking5panic17h0123456789abcdefE.llvm.42", "core::panicking::panic",
		  ".llvm.42" },
		{ "_ZN35_$LT$a..llvm..B$u20$as$u20$a..C$GT$1f17h0123456789abcdefE",
		  "<a::llvm::B as a::C>::f", "" },
		{ "_RNvNtCs1234_5names4shop5trade", "names::shop::trade", "" },
		{ "_ZN19_$LT$a..cold..B$GT$1f17h0123456789abcdefE", "<a::cold::B>::f", "" },
		{ "main.init.0", "main.init.0", "" },
		{ "example.com/m@v1.2/p.F", "example.com/m@v1.2/p.F", "" },
		{ "_Znot_a_name", "_Znot_a_name", "" },
	};
	CLEANUP(arena_deinit) struct arena arena = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct symbol_name name = demangle_symbol(&arena, cases[i][0]);

		assert_string_equal(name.function, cases[i][1]);
		assert_string_equal(name.clone, cases[i][2]);
	}
}

static void types_are_demangled(UNUSED void **state)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };

	assert_string_equal(demangle_type(&arena, "St13runtime_error"), "std::runtime_error");
	assert_string_equal(demangle_type(&arena, "PKc"), "char const*");
	assert_null(demangle_type(&arena, ""));
}

static void long_names_are_demangled(UNUSED void **state)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	const char *name = arena_printf(&arena, "_ZN2001n%02000d1fEv", 0);

	assert_string_equal(demangle(&arena, name), arena_printf(&arena, "n%02000d::f", 0));
}

// Each template argument is a pair of the one before it, so the whole has 2^34 parts.
static void a_bomb_is_cut_short(UNUSED void **state)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	const char *name = "_Z1fI1PIiiE";

	for (const char *id = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *id; id++)
		name = arena_printf(&arena, "%sS0_IS%c_S%c_E", name, *id, *id);

	const char *cut = demangle(&arena, arena_printf(&arena, "%sEvv", name));

	assert_non_null(cut);
	assert_int_equal(strlen(cut), LIMIT_NAME_LENGTH);
	assert_string_equal(cut + LIMIT_NAME_LENGTH - 3, "...");
}

static void a_bomb_in_the_pattern_of_a_pack_is_refused(UNUSED void **state)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	const char *name = "_Z1fIDp1TI1PIiiE";

	assert_string_equal(demangle(&arena, "_ZZ1fIJilEEvDpT_E1x"), "f<int, long>(int, long)::x");
	for (const char *id = "23456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *id; id++)
		name = arena_printf(&arena, "%sS1_IS%c_S%c_E", name, *id, *id);
	assert_null(demangle(&arena, arena_printf(&arena, "%sEEvv", name)));
}

static void deep_nesting_does_not_overflow_the_stack(UNUSED void **state)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };

	for (size_t depth = 1000; depth < 1000000; depth *= 2) {
		char *pointers = memset(arena_alloc(&arena, depth + 1, 1), 'P', depth);
		const char *name = arena_printf(&arena, "_Z1fI%siEvv", pointers);

		assert_in_range(strlen(demangle_symbol(&arena, name).function), 1,
				LIMIT_NAME_LENGTH);
	}
}

static void a_rust_name_that_refers_to_itself_ends(UNUSED void **state)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };

	assert_null(demangle(&arena, "_RNvB_1f"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_lose_what_is_not_their_name),
		cmocka_unit_test(types_are_demangled),
		cmocka_unit_test(long_names_are_demangled),
		cmocka_unit_test(a_bomb_is_cut_short),
		cmocka_unit_test(a_bomb_in_the_pattern_of_a_pack_is_refused),
		cmocka_unit_test(a_rust_name_that_refers_to_itself_ends),
		cmocka_unit_test(deep_nesting_does_not_overflow_the_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
