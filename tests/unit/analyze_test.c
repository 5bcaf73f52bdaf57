#include <elf.h>

#include "fake_core.h"
#include "report/analyze.h"
#include "unit.h"

#define THREADS 100

static void count_sign(void *context, UNUSED const char *activity, UNUSED uint64_t done,
		       UNUSED uint64_t total)
{
	++*(size_t *)context;
}

// Without them, a worker that has to scan thousands of stacks is ended as stalled.
static void each_thread_gives_a_sign_of_life(UNUSED void **state)
{
	struct fake_core fake = { arch_find(EM_X86_64, (struct byte_format){ .word_size = 8 }) };
	size_t signs = 0;
	const struct host host = { &signs, .progress = count_sign };
	const struct search_paths paths = { 0 };
	struct error error;

	for (int tid = 1; tid <= THREADS; tid++)
		fake_core_thread(&fake, tid, SIGSEGV, 0x1000, 0x7000);

	struct fake_bytes file = fake_core_write(&fake);
	AUTO_CLOSE int fd = fake_file(fake_view(&file));
	struct image_store *store = image_store_open(&paths, NULL, &host);
	struct report *report =
		analyze_core(fd, "core", &(struct analysis_options){ 0 }, store, &host, &error);

	assert_int_equal(report->thread_count, THREADS);
	assert_true(signs >= THREADS);
	report_close(report);
	image_store_close(store);
	vec_deinit(&file.data);
	fake_core_deinit(&fake);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_thread_gives_a_sign_of_life),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
