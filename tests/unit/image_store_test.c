// One store over many cores, with copies of this very program as the files to find.
#include "unit.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>

#include "folder.h"
#include "image/store.h"

struct bench {
	struct arena arena;
	char *folder;
	struct elf_file *self;
	struct search_paths paths;
	struct host host;
	struct image_store *store;
};

static int set_up(void **state)
{
	struct bench *bench = *state = NEW(struct bench);

	bench->folder = make_test_folder();
	bench->self = elf_file_open(open("/proc/self/exe", O_RDONLY), "self");
	bench->store = image_store_open(&bench->paths, NULL, &bench->host);
	return 0;
}

static int tear_down(void **state)
{
	struct bench *bench = *state;

	image_store_close(bench->store);
	elf_file_close(bench->self);
	remove_test_folder(bench->folder);
	arena_deinit(&bench->arena);
	free(bench);
	return 0;
}

static const char *path_of(struct bench *bench, const char *name)
{
	return arena_printf(&bench->arena, "%s/%s", bench->folder, name);
}

// Replaces the file, as a package manager would.
static void install(struct bench *bench, const char *name, bool with_dwarf)
{
	struct bytes bytes = bench->self->bytes;
	const char *fresh = path_of(bench, "fresh");
	AUTO_CLOSE int fd = open(fresh, O_WRONLY | O_CREAT, 0600);

	if (!elf_file_has_dwarf(bench->self) || !bench->self->build_id.size)
		skip();
	assert_int_equal(write(fd, bytes.data, bytes.size), bytes.size);
	for (const uint8_t *at = bytes.data;
	     !with_dwarf && (at = memmem(at, bytes.data + bytes.size - at, ".debug_info", 11));
	     at++)
		assert_int_equal(pwrite(fd, "_", 1, at - bytes.data), 1);
	assert_int_equal(rename(fresh, path_of(bench, name)), 0);
}

static struct image *find_for_next_core(struct bench *bench, const char *name)
{
	const struct elf_file *self = bench->self;
	struct image_request request = { arch_find(self->machine, self->format),
					 path_of(bench, name), self->build_id };
	const char *note;

	image_store_settle(bench->store);
	return image_store_find(bench->store, &request, &bench->arena, &note);
}

static void an_unchanged_file_is_opened_once(void **state)
{
	install(*state, "app", false);

	struct image *image = find_for_next_core(*state, "app");

	assert_null(image_debug_file(image));
	assert_ptr_equal(find_for_next_core(*state, "app"), image);
}

static void files_installed_later_are_found(void **state)
{
	assert_null(find_for_next_core(*state, "app"));
	install(*state, "app", false);
	assert_null(image_debug_file(find_for_next_core(*state, "app")));
	install(*state, "app.debug", true);
	assert_string_equal(image_debug_file(find_for_next_core(*state, "app"))->path,
			    path_of(*state, "app.debug"));
}

static void a_replaced_file_is_read_anew(void **state)
{
	install(*state, "app", true);
	assert_non_null(image_debug_file(find_for_next_core(*state, "app")));
	install(*state, "app", false);
	assert_null(image_debug_file(find_for_next_core(*state, "app")));
}

static void descriptors_stay_bounded(void **state)
{
	struct bench *bench = *state;
	glob_t descriptors;

	install(bench, "app", true);
	for (int i = 0; i < 600; i++) {
		const char *name = arena_printf(&bench->arena, "%d", i);

		assert_int_equal(symlink("app", path_of(bench, name)), 0);
		assert_non_null(find_for_next_core(bench, name));
	}
	assert_int_equal(glob("/proc/self/fd/*", 0, NULL, &descriptors), 0);
	assert_in_range(descriptors.gl_pathc, 1, 200);
	globfree(&descriptors);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(an_unchanged_file_is_opened_once),
		TEST(files_installed_later_are_found),
		TEST(a_replaced_file_is_read_anew),
		TEST(descriptors_stay_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
