// The core here is written from this program's own headers, so its file is the real one.
#include <link.h>
#include <sys/auxv.h>

#include "fake_core.h"
#include "process/process.h"
#include "unit.h"

static const char constant[] = "in the file";
static char variable[] = "as it started";

static int first_object(struct dl_phdr_info *info, size_t size, void *ret)
{
	*(struct dl_phdr_info *)ret = *info;
	return 1;
}

// Only the first page is dumped.
static void describe_self(struct fake_core *fake)
{
	struct dl_phdr_info self;
	uint64_t page = getauxval(AT_PAGESZ);

	dl_iterate_phdr(first_object, &self);
	for (const ElfW(Phdr) *load = self.dlpi_phdr; load < self.dlpi_phdr + self.dlpi_phnum;
	     load++) {
		uint64_t start = (self.dlpi_addr + load->p_vaddr) & -page;
		uint64_t end = roundup(self.dlpi_addr + load->p_vaddr + load->p_memsz, page);
		struct bytes dumped = { (const uint8_t *)(uintptr_t)start,
					load->p_offset ? 0 : page };

		if (load->p_type != PT_LOAD)
			continue;
		if (load->p_offset == 0) {
			const ElfW(Ehdr) *header = (const void *)dumped.data;

			fake->arch = arch_find(
				header->e_machine,
				(struct byte_format){ sizeof(long), BYTE_ORDER == BIG_ENDIAN });
		}
		// As after the loader has protected what it relocated.
		vec_push(&fake->segments, (struct fake_segment){ start, end - start,
								 load->p_flags & ~PF_W, dumped });
	}
	fake_core_thread(fake, 1, 0, 0, 0);
	fake_core_words(fake, NT_AUXV, (uint64_t[]){ AT_PHDR, getauxval(AT_PHDR), AT_NULL, 0 }, 4);
}

static void only_read_only_bytes_come_from_the_file(void **state)
{
	struct fake_core fake = { 0 };
	AUTO_FREE char *path = realpath("/proc/self/exe", NULL);
	struct search_paths paths = { .executable = path };
	struct host host = { 0 };
	struct warnings warnings = { 0 };
	struct error error;

	describe_self(&fake);

	struct fake_bytes file = fake_core_write(&fake);
	AUTO_CLOSE int fd = fake_file(fake_view(&file));
	struct core *core = core_open(fd, &host, &warnings, &error);
	struct image_store *store = image_store_open(&paths, NULL, &host);
	struct process *process = process_open(core, store, (struct bytes){ 0 }, &warnings);

	assert_false(process->executable->was_sought);
	assert_string_equal(process_read_string(process, (uintptr_t)constant, 99), constant);
	assert_string_equal(process_read_string(process, (uintptr_t)constant, 6), "in the");
	assert_true(process->executable->is_verified);
	assert_null(process_read_string(process, (uintptr_t)variable, 99));
	assert_true(process_is_code(process, (uintptr_t)first_object));
	assert_false(process_is_code(process, (uintptr_t)variable));
	assert_int_equal(process_protection(process, 0), -1);

	process_close(process);
	image_store_close(store);
	core_close(core);
	warnings_deinit(&warnings);
	vec_deinit(&file.data);
	fake_core_deinit(&fake);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_read_only_bytes_come_from_the_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
