// libFuzzer's entry points, and what the targets share.
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/mman.h>

#include "fuzz.h"
#include "output/output.h"
#include "patch.h"

static const struct target *const targets[] = {
	&target_core,	  &target_stream, &target_link_map,    &target_jit,
	&target_python,	  &target_crash,  &target_variables,   &target_tables,
	&target_cfi,	  &target_dwarf,  &target_go,	       &target_code,
	&target_perf_map, &target_stored, &target_cache_entry, &target_cache_index,
};

static const struct target *chosen;
static struct arena paths;

const struct host no_host;

void check_failed(const char *condition, const char *file, int line)
{
	fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
	abort();
}

struct image_store *empty_store(void)
{
	static struct search_paths nowhere;

	nowhere.sysroot = getenv("FUZZ_EMPTY_FOLDER");
	CHECK(nowhere.sysroot);
	return image_store_open(&nowhere, NULL, &no_host);
}

int file_with(struct bytes contents)
{
	int fd = memfd_create("input", 0);

	CHECK(pwrite(fd, contents.data, contents.size, 0) == (ssize_t)contents.size);
	return fd;
}

int original_open(const char *folder, const char *name, const char **ret_path)
{
	const char *path = arena_printf(&paths, "%s/%s", folder, name);
	int fd = open(path, O_RDONLY);

	CHECK(fd >= 0);
	if (ret_path)
		*ret_path = path;
	return fd;
}

struct bytes contents_of(int fd)
{
	size_t size = (size_t)lseek(fd, 0, SEEK_END);
	uint8_t *data = must_allocate(malloc(size));

	CHECK(pread(fd, data, size, 0) == (ssize_t)size);
	close(fd);
	return (struct bytes){ data, size };
}

void touch_bytes(struct bytes bytes)
{
	const volatile uint8_t *data = bytes.data;

	if (bytes.size)
		(void)(data[0] + data[bytes.size - 1]);
}

void touch_text(const char *text)
{
	if (text)
		touch_bytes((struct bytes){ (const uint8_t *)text, strlen(text) + 1 });
}

const struct arch *take_arch(struct cursor *in)
{
	uint16_t machine = cursor_u16(in);
	uint8_t flags = cursor_u8(in);

	return arch_find(machine, (struct byte_format){ flags & 1 ? 8 : 4, flags & 2 });
}

void render(const struct report *report)
{
	FILE *nowhere = fopencookie(NULL, "w", (cookie_io_functions_t){ 0 });
	struct error error;

	for (enum format format = FORMAT_TEXT; format <= FORMAT_HTML; format++) {
		if (format_writes_report(format))
			output_report(&(struct output){ nowhere, format }, report, &error);
	}
	fclose(nowhere);
}

static void add_originals(void)
{
	static glob_t folders;

	CHECK(getenv("FUZZ_ORIGINALS"));
	CHECK(glob(arena_printf(&paths, "%s/*", getenv("FUZZ_ORIGINALS")), 0, NULL, &folders) == 0);
	for (size_t i = 0; i < folders.gl_pathc; i++)
		chosen->add_original(folders.gl_pathv[i]);
}

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
	const char *name = getenv("FUZZ_TARGET");

	for (size_t i = 0; name && i < ARRAY_SIZE(targets); i++) {
		if (strcmp(targets[i]->name, name) == 0)
			chosen = targets[i];
	}
	CHECK(chosen);
	if (chosen->add_original)
		add_originals();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	chosen->run((struct bytes){ data, size });
	return 0;
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
	if (chosen->add_original && seed % 4)
		return patches_mutate(data, size, room, seed / 4);
	return LLVMFuzzerMutate(data, size, room);
}
