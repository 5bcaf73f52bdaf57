#include "report/signature/frame_names.h"

#include "unit.h"

static void builds_agree_on_a_name(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "parse.part.0.cold", "parse" },
		{ "parse.llvm.1234567", "parse" },
		{ "main.(*Shelf).partition", "main.(*Shelf).partition" },
		{ "main.coldStart", "main.coldStart" },
		{ "shop::list<std::pair<int, long> >::add<char>", "shop::list::add" },
		{ "(anonymous namespace)::name[abi:cxx11]", "(anonymous namespace)::name" },
		{ "box::operator<< <int>", "box::operator<<" },
		{ "box::operator()", "box::operator()" },
		{ "box::operator->", "box::operator->" },
		{ "box::run(int) const::{lambda(int)#2}::operator()", "box::run::{lambda}" },
		{ "box::run(int) const::$_17::operator()", "box::run::{lambda}" },
		{ "app::main::{{closure}}", "app::main::{lambda}" },
		{ "app::sort::<u8>::{closure#0}", "app::sort::{lambda}" },
		{ "<app::Bag<u8> as app::Fill>::fill", "<app::Bag as app::Fill>::fill" },
		{ "std::__1::system_error", "std::system_error" },
	};
	struct arena arena = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(name_normalize(&arena, cases[i][0]), cases[i][1]);
	arena_deinit(&arena);
}

static void a_template_names_its_lambda(UNUSED void **state)
{
	struct arena arena = { 0 };
	const char *name = "std::handler<void (), box::run(int, char)::{lambda()#1}>::invoke";

	assert_string_equal(name_of_lambda_argument(&arena, name), "box::run::{lambda}");
	assert_null(name_of_lambda_argument(&arena, "std::vector<int>::at"));
	arena_deinit(&arena);
}

static void any_text_gives_a_name_of_bounded_length(UNUSED void **state)
{
	static const char *const parts[] = {
		"<",  ">",   "(",	 ")", "{lambda", "}",	  "$_",
		"::", ".(*", "operator", " ", "__1::",	 ".cold", "a"
	};
	struct arena arena = { 0 };
	uint64_t seed = 1;

	for (int round = 0; round < 5000; round++) {
		char text[128] = "";

		for (uint64_t count = random_below(&seed, 12); count > 0; count--)
			strcat(text, parts[random_below(&seed, ARRAY_SIZE(parts))]);

		// On the heap, where a sanitizer sees a read past either end.
		AUTO_FREE char *name = strdup(text);

		assert_true(strlen(name_normalize(&arena, name)) <= 4 * strlen(name));
		name_of_lambda_argument(&arena, name);
	}
	arena_deinit(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(builds_agree_on_a_name),
		cmocka_unit_test(a_template_names_its_lambda),
		cmocka_unit_test(any_text_gives_a_name_of_bounded_length),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
