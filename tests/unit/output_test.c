#include <errno.h>
#include <json-c/json.h>
#include <locale.h>
#include <signal.h>
#include <string.h>

#include "output/fold.h"
#include "random_report.h"
#include "unit.h"

static void safe_text_spells_out_only_what_could_mislead(void **state)
{
	static const char *const cases[][2] = {
		{ "std::map<int, \"é語😀\">", "std::map<int, \"é語😀\">" },
		{ "a\x1b[31m\r\n\t\x7f", "a\\x1b[31m\\x0d\\n\\t\\x7f" },
		{ "\xc2\x9b \u2028 \u2067x\u2069", "\\u009b \\u2028 \\u2067x\\u2069" },
		{ "\U000e0041", "\\udb40\\udc41" },
		{ "caf\xe9 \xe8\xaa", "caf\\xe9 \\xe8\\xaa" },
		{ "\xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80",
		  "\\xc0\\xaf \\xed\\xa0\\x80 \\xf4\\x90\\x80\\x80" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *safe = output_safe_text(cases[i][0]);

		assert_string_equal(safe, cases[i][1]);
	}
}

// glibc's decoder is the judge of what is UTF-8.
static void assert_harmless(const char *text)
{
	size_t size = strlen(text);
	AUTO_FREE wchar_t *wide = NEW_ARRAY(wchar_t, size + 1);

	assert_int_not_equal(mbstowcs(wide, text, size + 1), (size_t)-1);
	for (const wchar_t *c = wide; *c; c++)
		assert_false((*c < ' ' && *c != '\n') || (*c >= 0x7f && *c < 0xa0) || *c == 0x202e);
}

static void every_format_is_utf8_without_controls(void **state)
{
	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	for (uint64_t seed = 0; seed < 200; seed++) {
		CLEANUP(groups_deinit) struct groups groups = { 0 };
		struct report *report = random_report(seed);

		groups_add_failure(&groups, report->name,
				   random_text(&(uint64_t){ seed }, &groups.arena));
		groups_add_report(&groups, report);
		groups_finish(&groups, NULL);
		for (enum format format = FORMAT_TEXT; format <= FORMAT_HTML; format++) {
			AUTO_FREE char *one = format_writes_report(format)
						      ? rendered_report(report, format)
						      : NULL;
			AUTO_FREE char *many = format_writes_groups(format)
						       ? rendered_groups(&groups, format)
						       : NULL;

			if (one)
				assert_harmless(one);
			if (many)
				assert_harmless(many);
		}
	}
	setlocale(LC_CTYPE, "C");
}

static void json_keeps_the_meaning_of_what_it_escapes(void **state)
{
	struct report report = { .name = "\x1b\n\"\\\x7f\xc2\x9b\u2028\U000e0041é \\\xff" };
	AUTO_FREE char *line = rendered_report(&report, FORMAT_NDJSON);
	json_object *parsed = json_tokener_parse(line), *name;

	assert_ptr_equal(strchr(line, '\n'), line + strlen(line) - 1);
	assert_int_equal(json_pointer_get(parsed, "/process/name", &name), 0);
	assert_string_equal(json_object_get_string(name),
			    "\x1b\n\"\\\x7f\xc2\x9b\u2028\U000e0041é \\\\xff");
	json_object_put(parsed);
}

// Each letter is a frame.
struct lettered {
	struct report_site sites[26];
	struct report_frame frames[200];
	struct report_thread thread;
};

static void spell_stack(struct lettered *stack, const char *letters)
{
	*stack = (struct lettered){ .thread = { .frames = stack->frames } };
	for (const char *c = letters; *c; c++) {
		stack->sites[*c - 'a'].pc = (unsigned char)*c;
		stack->frames[stack->thread.frame_count++].site = &stack->sites[*c - 'a'];
	}
}

static void assert_cycle(const struct lettered *stack, size_t length, size_t repeats)
{
	struct cycle cycle = fold_cycle(&stack->thread, 0);

	assert_int_equal(cycle.length, length);
	assert_int_equal(cycle.repeats, repeats);
}

static void the_shortest_cycle_that_reaches_furthest_is_folded(void **state)
{
	struct lettered stack;

	spell_stack(&stack, "aaaaaaaab");
	assert_cycle(&stack, 1, 7);
	spell_stack(&stack, "abababababc");
	assert_cycle(&stack, 2, 4);
	spell_stack(&stack, "aaaabaaaabaaaabc");
	assert_cycle(&stack, 5, 2);
	spell_stack(&stack, "aab");
	assert_cycle(&stack, 1, 0);
}

static void folding_hides_no_blame_guess_or_gap(void **state)
{
	const struct report_frame marks[] = {
		{ .is_blamed = true },
		{ .trust = TRUST_SCAN },
		{ .follows_gap = true },
		{ .omitted_before = 9 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		struct lettered stack;

		spell_stack(&stack, "aaaaaaaaa");
		stack.frames[5] = marks[i];
		stack.frames[5].site = stack.frames[0].site;
		assert_cycle(&stack, 1, 4);
	}
}

static void a_folded_stack_unfolds_to_itself(void **state)
{
	for (uint64_t seed = 0, round = 0; round < 2000; round++) {
		char letters[100] = { 0 }, unfolded[100] = { 0 };
		struct lettered stack;

		for (size_t i = 0, period = 1 + round % 7; i + 1 < sizeof(letters); i++)
			letters[i] = i >= period && random_below(&seed, 20)
					     ? letters[i - period]
					     : (char)('a' + random_below(&seed, 3));
		spell_stack(&stack, letters);
		for (size_t at = 0; letters[at];) {
			struct cycle cycle = fold_cycle(&stack.thread, at);
			const char *shown = letters + at;

			for (size_t i = 0; i <= cycle.repeats; i++, at += cycle.length)
				memcpy(unfolded + at, shown, cycle.length);
		}
		assert_string_equal(unfolded, letters);
	}
}

static void the_source_excerpt_is_only_in_text(void **state)
{
	const char *lines[] = { "{\r", "\tsecret = *p;\r", "" };
	struct report_site site = { .function = "f", .file = "a.c", .line = 10 };
	struct report_frame frame = { .site = &site, .is_blamed = true };
	struct report report = {
		.crash.source = { 9, lines, ARRAY_SIZE(lines) },
		.threads = &(struct report_thread){ .frames = &frame, .frame_count = 1 },
		.thread_count = 1,
		.site_count = 1,
	};
	AUTO_FREE char *text = rendered_report(&report, FORMAT_TEXT);
	AUTO_FREE char *json = rendered_report(&report, FORMAT_JSON);
	AUTO_FREE char *event = rendered_report(&report, FORMAT_SENTRY);

	assert_non_null(strstr(text, "a.c\n   9 | {\n> 10 |     secret = *p;\n  11 |\n"));
	assert_null(strstr(json, "secret"));
	assert_null(strstr(event, "secret"));
}

static void assert_write_fails(FILE *stream, enum format format, int cause)
{
	struct report *report = random_report(1);
	struct error error;

	assert_false(output_report(&(struct output){ stream, format }, report, &error));
	assert_int_equal(errno, cause);
	assert_non_null(strstr(error.message, strerror(cause)));
	report_close(report);
	fclose(stream);
}

static void a_failed_write_reaches_the_caller(void **state)
{
	signal(SIGPIPE, SIG_IGN);
	for (enum format format = FORMAT_TEXT; format_writes_report(format); format++) {
		FILE *unbuffered = fopen("/dev/full", "w");
		int ends[2];

		setbuf(unbuffered, NULL);
		assert_write_fails(unbuffered, format, ENOSPC);
		assert_write_fails(fopen("/dev/full", "w"), format, ENOSPC);
		assert_int_equal(pipe(ends), 0);
		close(ends[0]);
		assert_write_fails(fdopen(ends[1], "w"), format, EPIPE);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(safe_text_spells_out_only_what_could_mislead),
		cmocka_unit_test(every_format_is_utf8_without_controls),
		cmocka_unit_test(json_keeps_the_meaning_of_what_it_escapes),
		cmocka_unit_test(the_shortest_cycle_that_reaches_furthest_is_folded),
		cmocka_unit_test(folding_hides_no_blame_guess_or_gap),
		cmocka_unit_test(a_folded_stack_unfolds_to_itself),
		cmocka_unit_test(the_source_excerpt_is_only_in_text),
		cmocka_unit_test(a_failed_write_reaches_the_caller),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
