// Paths inside a root, in a random tree of folders and links.
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "files/place.h"
#include "folder.h"

static const char *random_path(uint64_t *seed, struct arena *arena)
{
	static const char *const names[] = { "a", "b", "c", "d", "a", "b", "..", ".", "" };
	const char *path = names[random_below(seed, ARRAY_SIZE(names))];

	for (uint64_t more = random_below(seed, 4); more; more--)
		path = arena_printf(arena, "%s/%s", path,
				    names[random_below(seed, ARRAY_SIZE(names))]);
	return path[0] ? path : "/";
}

static void plant(int folder, unsigned depth, uint64_t *seed, struct arena *arena)
{
	for (char name[] = "a"; name[0] <= 'd'; name[0]++) {
		uint64_t kind = random_below(seed, depth < 3 ? 3 : 2);

		if (kind == 0) {
			assert_int_equal(symlinkat(random_path(seed, arena), folder, name), 0);
		} else if (kind == 1) {
			assert_int_equal(mknodat(folder, name, S_IFREG | 0600, 0), 0);
		} else {
			assert_int_equal(mkdirat(folder, name, 0700), 0);
			AUTO_CLOSE int inner = openat(folder, name, O_PATH);

			plant(inner, depth + 1, seed, arena);
		}
	}
}

// The inode of a regular file, or a negative errno.
static int64_t inode_of(int result)
{
	AUTO_CLOSE int fd = result;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return result;
	return S_ISDIR(status.st_mode) ? -EISDIR : (int64_t)status.st_ino;
}

static int kernel_open(const struct root *root, const char *path)
{
	struct open_how how = { .flags = O_PATH, .resolve = RESOLVE_IN_ROOT };
	long fd;

	// Any rename on the machine can race with a "..".
	while ((fd = syscall(SYS_openat2, root->fd, path, &how, sizeof(how))) < 0 &&
	       errno == EAGAIN)
		continue;
	return fd < 0 ? -errno : (int)fd;
}

static void paths_resolve_as_the_kernel_resolves_them(void **state)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	size_t files = 0, loops = 0;

	for (uint64_t round = 0, seed = 1; round < 30; round++) {
		struct root root;

		root_init(&root, mkdtemp(arena_printf(&arena, "%s/XXXXXX", (char *)*state)));
		if (inode_of(kernel_open(&root, "/")) != -EISDIR) {
			arena_deinit(&arena);
			skip();
		}
		plant(root.fd, 0, &seed, &arena);
		for (size_t i = 0; i < 200; i++) {
			struct place place = { &root, random_path(&seed, &arena) };
			int64_t expected = inode_of(kernel_open(&root, place.path));

			assert_int_equal(inode_of(place_open(place)), expected);
			files += expected > 0;
			loops += expected == -ELOOP;
		}
		root_deinit(&root);
	}
	assert_true(files > 100 && loops > 10);
}

static int set_up(void **state)
{
	*state = make_test_folder();
	return 0;
}

static int tear_down(void **state)
{
	remove_test_folder(*state);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_resolve_as_the_kernel_resolves_them),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
