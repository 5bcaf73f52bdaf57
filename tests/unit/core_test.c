#include <elf.h>
#include <signal.h>
#include <zstd.h>

#include "base/limits.h"
#include "fake_core.h"
#include "unit.h"

#define PAGE (4 * KIB)
#define STACK 0x70000000
#define HEAP 0x10000000

// A core under test, with all that it needs.
struct reading {
	struct core *core;
	int fd;
	struct host host;
	struct warnings warnings;
	struct error error;
	int scratch_count;
};

static int open_scratch(void *context)
{
	((struct reading *)context)->scratch_count++;
	return fake_file(BYTES(""));
}

static struct core *read_bytes(struct reading *reading, struct bytes bytes)
{
	*reading = (struct reading){ .fd = fake_file(bytes),
				     .host = { .context = reading, .open_scratch = open_scratch } };
	reading->core = core_open(reading->fd, &reading->host, &reading->warnings, &reading->error);
	return reading->core;
}

static struct core *read_compressed(struct reading *reading, struct bytes bytes)
{
	size_t room = ZSTD_compressBound(bytes.size);
	AUTO_FREE uint8_t *packed = malloc(room);

	return read_bytes(reading, (struct bytes){ packed, ZSTD_compress(packed, room, bytes.data,
									 bytes.size, 1) });
}

// Uses up `fake`. The last `cut` bytes are left out.
static struct core *read_fake(struct reading *reading, struct fake_core *fake, size_t cut,
			      struct core *(*read)(struct reading *, struct bytes))
{
	struct fake_bytes file = fake_core_write(fake);

	read(reading, bytes_slice(fake_view(&file), 0, file.data.count - cut));
	vec_deinit(&file.data);
	fake_core_deinit(fake);
	return reading->core;
}

static void finish(struct reading *reading)
{
	core_close(reading->core);
	warnings_deinit(&reading->warnings);
	close(reading->fd);
}

static struct fake_core new_fake(uint16_t machine)
{
	return (struct fake_core){ .arch = arch_find(machine, (struct byte_format){ 8, false }) };
}

static void add_memory(struct fake_core *fake, uint64_t addr, uint64_t size, struct bytes contents)
{
	vec_push(&fake->segments, (struct fake_segment){ addr, size, PF_R | PF_W, contents });
}

static void every_architecture_is_read_alike(void **state)
{
	size_t count = 0;

	for (unsigned kind = 0; kind < 4 * EM_NUM; kind++) {
		struct byte_format format = { kind & 1 ? 8 : 4, kind & 2 };
		struct fake_core fake = { .arch = arch_find(kind / 4, format) };
		struct reading reading;
		uint64_t sp = 0;

		if (!fake.arch)
			continue;
		fake_core_thread(&fake, 4711, SIGSEGV, 0x1234, STACK);
		fake_core_siginfo(&fake, SIGSEGV, 0x18);
		fake_core_words(&fake, NT_AUXV, (uint64_t[]){ AT_PAGESZ, 0x10000, AT_NULL, 0 }, 4);
		add_memory(&fake, STACK, PAGE, BYTES("stack"));

		struct core *core = read_fake(&reading, &fake, 0, read_bytes);

		assert_non_null(core);
		assert_int_equal(core->threads.items[0].tid, 4711);
		assert_int_equal(core->threads.items[0].regs.pc, 0x1234);
		regs_get(&core->threads.items[0].regs, core->arch->sp, &sp);
		assert_int_equal(core->siginfo.address, 0x18);
		assert_int_equal(core->page_size, 0x10000);
		assert_true(bytes_equal(core_view(core, sp + 1), BYTES("tack")));
		assert_null(core_view(core, sp + 5).data); // mapped, but not dumped
		finish(&reading);
		count++;
	}
	assert_true(count >= 3);
}

static void the_signalled_thread_of_a_gcore_comes_first(void **state)
{
	struct fake_core fake = new_fake(EM_X86_64);
	struct reading reading;

	fake.notes_come_last = true;
	add_memory(&fake, STACK, PAGE, BYTES("stack"));
	for (int tid = 1; tid <= 4; tid++) {
		fake_core_thread(&fake, tid, SIGSEGV, 0, 0);
		fake_core_siginfo(&fake, tid == 3 ? SIGSEGV : SIGSTOP, tid);
	}

	struct core *core = read_fake(&reading, &fake, 0, read_bytes);

	assert_int_equal(core->writer, WRITER_GDB);
	assert_int_equal(core->siginfo.address, 3);
	for (size_t i = 0; i < 4; i++)
		assert_int_equal(core->threads.items[i].tid, ((int[]){ 3, 1, 2, 4 })[i]);
	finish(&reading);
}

static void the_signature_mask_comes_from_the_note_or_the_mappings(void **state)
{
	for (int has_note = 0; has_note < 2; has_note++) {
		struct fake_core fake = new_fake(EM_AARCH64);
		struct reading reading;

		fake_core_thread(&fake, 1, SIGSEGV, 0, 0);
		if (has_note)
			fake_core_words(&fake, NT_ARM_PAC_MASK, (uint64_t[]){ 0, 0x7fULL << 48 },
					2);
		add_memory(&fake, 0x5500000000, PAGE, BYTES(""));
		assert_int_equal(read_fake(&reading, &fake, 0, read_bytes)->code_mask,
				 has_note ? ~(0x7fULL << 48) : BIT(39) - 1);
		finish(&reading);
	}
}

static void more_segments_than_the_elf_header_can_count(void **state)
{
	for (unsigned kind = 0; kind < 6; kind++) {
		struct fake_core fake = new_fake(EM_X86_64);
		struct reading reading;
		// The kernel's layout, gdb's, and the kernel's without the section header.
		size_t cut = kind / 2 == 2 ? sizeof(Elf64_Shdr) + 1 : 0;

		fake.notes_come_last = kind / 2 == 1;
		fake_core_thread(&fake, 1, SIGSEGV, 0, 0);
		for (uint64_t i = 70000; i > 0; i--)
			add_memory(&fake, i * PAGE, PAGE, BYTES("page"));

		struct core *core =
			read_fake(&reading, &fake, cut, kind % 2 ? read_compressed : read_bytes);

		assert_non_null(core);
		assert_int_equal(core->segments.count, 70000);
		assert_int_equal(core->truncated, cut != 0);
		assert_true(bytes_equal(core_view(core, 69999 * PAGE), BYTES("page")));
		finish(&reading);
	}
}

static void too_many_threads_are_refused(void **state)
{
	struct fake_core fake = { .arch = arch_find(EM_386, (struct byte_format){ 4, false }) };
	struct reading reading;

	for (int tid = 0; tid <= LIMIT_THREADS; tid++)
		fake_core_thread(&fake, tid, 0, 0, 0);
	assert_null(read_fake(&reading, &fake, 0, read_bytes));
	assert_non_null(strstr(reading.error.message, "limit of 250000 threads"));
	finish(&reading);
}

// Each page holds its number throughout, but every seventh is zero.
static uint8_t *numbered_pages(size_t size)
{
	uint32_t *words = NEW_ARRAY(uint32_t, size / 4);

	for (size_t i = 0; i < size / 4; i++)
		words[i] = i / 1024 % 7 ? i / 1024 : 0;
	return (uint8_t *)words;
}

static void assert_heap_matches(struct core *core, struct bytes heap)
{
	uint64_t seed = 1;

	for (int i = 0; i < 5000; i++) {
		uint64_t offset = random_below(&seed, heap.size);
		struct bytes view = core_view(core, HEAP + offset);

		assert_true(view.size >= PAGE - offset % PAGE);
		view.size = MIN(view.size, 2 * PAGE);
		assert_true(bytes_equal(view, bytes_slice(heap, offset, view.size)));
	}
}

static struct core *read_large(struct reading *reading, struct bytes heap, bool notes_come_last)
{
	struct fake_core fake = new_fake(EM_X86_64);

	fake.notes_come_last = notes_come_last;
	fake_core_thread(&fake, 1, SIGSEGV, 0, STACK + MIB);
	add_memory(&fake, HEAP, heap.size, heap);
	add_memory(&fake, STACK, 2 * MIB, bytes_slice(heap, 0, 2 * MIB));
	return read_fake(reading, &fake, 0, read_compressed);
}

static void only_a_read_of_what_was_skipped_needs_a_scratch_file(void **state)
{
	AUTO_FREE uint8_t *pages = numbered_pages(32 * MIB);
	struct bytes heap = { pages, 32 * MIB };
	struct reading reading;
	struct core *core = read_large(&reading, heap, false);

	assert_true(core_is_at_hand(core, STACK + MIB));
	assert_memory_equal(core_view(core, STACK + MIB).data, pages + MIB, PAGE);
	assert_false(core_is_at_hand(core, HEAP + 30 * MIB));
	assert_int_equal(reading.scratch_count, 0);
	assert_heap_matches(core, heap);
	assert_int_equal(reading.scratch_count, 1);
	finish(&reading);
}

static void large_code_is_kept_by_the_first_pass(void **state)
{
	AUTO_FREE uint8_t *pages = numbered_pages(40 * MIB);
	struct fake_core fake = new_fake(EM_X86_64);
	struct reading reading;

	fake_core_thread(&fake, 1, SIGSEGV, HEAP, STACK);
	add_memory(&fake, HEAP, 40 * MIB, (struct bytes){ pages, 40 * MIB });
	vec_last(&fake.segments)->flags = PF_R | PF_X;
	assert_heap_matches(read_fake(&reading, &fake, 0, read_compressed),
			    (struct bytes){ pages, 40 * MIB });
	assert_int_equal(reading.scratch_count, 0);
	finish(&reading);
}

static void a_heap_of_small_segments_is_skipped(void **state)
{
	AUTO_FREE uint8_t *pages = numbered_pages(256 * KIB);
	struct fake_core fake = new_fake(EM_X86_64);
	struct reading reading;

	fake_core_thread(&fake, 1, SIGSEGV, 0, 0);
	for (uint64_t i = 0; i < 400; i++)
		add_memory(&fake, HEAP + i * MIB, 256 * KIB, (struct bytes){ pages, 256 * KIB });
	add_memory(&fake, HEAP + 400 * MIB, 64 * KIB, (struct bytes){ pages, 64 * KIB });

	struct core *core = read_fake(&reading, &fake, 0, read_compressed);

	assert_false(core_is_at_hand(core, HEAP + 399 * MIB));
	assert_true(core_is_at_hand(core, HEAP + 400 * MIB));
	assert_int_equal(reading.scratch_count, 0);
	finish(&reading);
}

static void what_was_skipped_is_absent_without_a_scratch_file(void **state)
{
	AUTO_FREE uint8_t *pages = numbered_pages(32 * MIB);
	struct reading reading;
	struct core *core = read_large(&reading, (struct bytes){ pages, 32 * MIB }, false);

	reading.host.open_scratch = NULL;
	assert_null(core_view(core, HEAP + 30 * MIB).data);
	assert_non_null(strstr(reading.warnings.lines.items[0], "temporary file"));
	finish(&reading);
}

static void a_large_gcore_is_decompressed_once(void **state)
{
	AUTO_FREE uint8_t *pages = numbered_pages(80 * MIB);
	struct bytes heap = { pages, 80 * MIB };
	struct reading reading;
	struct core *core = read_large(&reading, heap, true);

	assert_false(core_has_skipped(core));
	assert_int_equal(reading.scratch_count, 1);
	assert_heap_matches(core, heap);
	finish(&reading);
}

static void damage_gives_a_core_or_a_reason(void **state)
{
	struct fake_core fake = new_fake(EM_X86_64);
	uint64_t seed = 2;

	fake.notes_come_last = true;
	fake_core_thread(&fake, 1, SIGSEGV, 0, STACK);
	fake_core_words(&fake, NT_FILE, (uint64_t[]){ 1, PAGE, HEAP, HEAP + PAGE, 0, 'a' }, 6);
	add_memory(&fake, HEAP, PAGE, BYTES("heap"));
	add_memory(&fake, STACK, PAGE, BYTES("stack"));
	for (int round = 0; round < 3000; round++) {
		struct fake_bytes file = fake_core_write(&fake);
		struct reading reading;

		for (int i = 0; i < 3; i++)
			file.data.items[random_below(&seed, file.data.count)] =
				random_below(&seed, 256);

		struct core *core =
			(round % 4 ? read_bytes : read_compressed)(&reading, fake_view(&file));

		assert_true(core ? core->threads.count > 0 : reading.error.message[0] != '\0');
		for (size_t i = 0; core && i < core->segments.count; i++) {
			const struct core_segment *segment = &core->segments.items[i];

			assert_true(i == 0 || segment[-1].range.end <= segment->range.start);
			assert_true(core_view(core, segment->range.start).size <= segment->dumped);
		}
		finish(&reading);
		vec_deinit(&file.data);
	}
	fake_core_deinit(&fake);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_architecture_is_read_alike),
		cmocka_unit_test(the_signalled_thread_of_a_gcore_comes_first),
		cmocka_unit_test(the_signature_mask_comes_from_the_note_or_the_mappings),
		cmocka_unit_test(more_segments_than_the_elf_header_can_count),
		cmocka_unit_test(too_many_threads_are_refused),
		cmocka_unit_test(only_a_read_of_what_was_skipped_needs_a_scratch_file),
		cmocka_unit_test(large_code_is_kept_by_the_first_pass),
		cmocka_unit_test(a_heap_of_small_segments_is_skipped),
		cmocka_unit_test(what_was_skipped_is_absent_without_a_scratch_file),
		cmocka_unit_test(a_large_gcore_is_decompressed_once),
		cmocka_unit_test(damage_gives_a_core_or_a_reason),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
