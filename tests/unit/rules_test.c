// Rules from unwind tables: drawn by hand, and the C library's beside libdw's own lookup.
#include "unit.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <stdio.h>

#include "image/fde.h"
#include "image/store.h"

#define TABLE_ADDR 0x9000
#define RBX 3
#define RBP 6
#define RSP 7

struct bench {
	struct search_paths paths;
	struct host host;
	struct image_store *store;
	const struct arch *arch;
	uint8_t table[1024];
	size_t size;
	struct image *image;
};

static int set_up(void **state)
{
	struct bench *bench = *state = NEW(struct bench);

	bench->store = image_store_open(&bench->paths, NULL, &bench->host);
	return 0;
}

static int tear_down(void **state)
{
	struct bench *bench = *state;

	image_close(bench->image);
	image_store_close(bench->store);
	free(bench);
	return 0;
}

static void put(struct bench *bench, uint64_t value, size_t size)
{
	store_uint(bench->table + bench->size, size, bench->arch->format, value);
	bench->size += size;
}

static void put_bytes(struct bench *bench, struct bytes bytes)
{
	memcpy(bench->table + bench->size, bytes.data, bytes.size);
	bench->size += bytes.size;
}

// `rest` is what follows the code alignment.
static void put_cie(struct bench *bench, uint16_t machine, struct bytes rest)
{
	bench->arch = arch_find(machine, (struct byte_format){ .word_size = 8 });
	put(bench, 9 + rest.size, 4);
	put(bench, 0, 4);
	put_bytes(bench, BYTES("\1zR\0\1"));
	put_bytes(bench, rest);
}

// As gcc writes it: the CFA is rsp + 8, with the return address below it.
static void put_x86_cie(struct bench *bench)
{
	put_cie(bench, EM_X86_64, BYTES("\x78\x10\1\x1b\x0c\x07\x08\x90\x01"));
}

static void put_fde(struct bench *bench, uint64_t start, uint64_t size, struct bytes instructions)
{
	put(bench, 13 + instructions.size, 4);
	put(bench, bench->size, 4);
	put(bench, start - (TABLE_ADDR + bench->size), 4);
	put(bench, size, 4);
	put(bench, 0, 1);
	put_bytes(bench, instructions);
}

static const struct rule *rule_at(struct bench *bench, uint64_t addr)
{
	if (!bench->image)
		bench->image = image_from_eh_frame(bench->store, bench->arch,
						   (struct bytes){ bench->table, bench->size },
						   TABLE_ADDR);
	return image_rule(bench->image, addr);
}

static void only_stated_registers_are_listed(void **state)
{
	put_x86_cie(*state);
	// After one byte: CFA + 16 and rbp saved. After two: rbx undefined and rbp restored.
	put_fde(*state, 0x1000, 8, BYTES("\x41\x0e\x10\x86\x02\x41\x07\x03\xc6"));

	const struct rule *entry = rule_at(*state, 0x1000), *pushed = rule_at(*state, 0x1001);
	const struct rule *later = rule_at(*state, 0x1007);

	assert_int_equal(entry->count, 0);
	assert_int_equal(entry->cfa.kind, RECOVER_REGISTER_PLUS);
	assert_int_equal(entry->cfa.base, RSP);
	assert_int_equal(entry->return_address.offset, -8);
	assert_int_equal(pushed->count, 1);
	assert_int_equal(pushed->registers[0].slot, RBP);
	assert_int_equal(pushed->registers[0].kind, RECOVER_AT_CFA);
	assert_int_equal(pushed->registers[0].offset, -16);
	assert_int_equal(later->count, 1);
	assert_int_equal(later->registers[0].slot, RBX);
	assert_int_equal(later->registers[0].kind, RECOVER_UNDEFINED);
	assert_null(rule_at(*state, 0x1008));
	assert_ptr_equal(rule_at(*state, 0x1001), pushed);
}

static void only_a_stated_undefined_return_address_ends_the_stack(void **state)
{
	put_cie(*state, EM_X86_64, BYTES("\x78\x10\1\x1b\x0c\x07\x08"));
	put_fde(*state, 0x1000, 8, BYTES("\x41\x07\x10"));

	assert_null(rule_at(*state, 0x1000));
	assert_int_equal(rule_at(*state, 0x1001)->return_address.kind, RECOVER_UNDEFINED);
}

static void an_unmentioned_return_address_is_in_the_link_register(void **state)
{
	put_cie(*state, EM_AARCH64, BYTES("\x78\x1e\1\x1b\x0c\x1f\x00"));
	put_fde(*state, 0x1000, 8, BYTES("\x2d")); // and is signed

	const struct rule *rule = rule_at(*state, 0x1004);

	assert_int_equal(rule->return_address.kind, RECOVER_REGISTER_PLUS);
	assert_int_equal(rule->return_address.base, 30);
	assert_int_equal(rule->count, 0);
}

static void expressions_outlive_libdw(void **state)
{
	put_x86_cie(*state);
	put_fde(*state, 0x1000, 8, BYTES("\x0f\x03\x76\x78\x06\x10\x06\x02\x76\x00"));

	const struct rule *rule = rule_at(*state, 0x1000);

	assert_int_equal(rule->cfa.kind, RECOVER_EXPRESSION_VALUE);
	assert_int_equal(rule->cfa.op_count, 2);
	assert_int_equal(rule->cfa.ops[1].atom, DW_OP_deref);
	assert_int_equal(rule->registers[0].kind, RECOVER_AT_REGISTER);
	assert_int_equal(rule->registers[0].base, RBP);
}

static void overlapping_discarded_and_invalid_entries_spoil_no_other(void **state)
{
	put_x86_cie(*state);
	put_fde(*state, 0, 0x4000, BYTES("\x0e\x50"));
	put_fde(*state, 0x1010, 0x10, BYTES("\x0e\x20"));
	put_fde(*state, 0x2000, 0x10, BYTES("\x3f"));
	put_fde(*state, 0x1000, 0x100, BYTES("\x0e\x10"));
	put_fde(*state, 0x1030, 0, BYTES("\x0e\x30"));

	assert_int_equal(rule_at(*state, 0x1010)->cfa.offset, 0x20);
	assert_int_equal(rule_at(*state, 0x1030)->cfa.offset, 0x10);
	assert_null(rule_at(*state, 0x800));
	assert_null(rule_at(*state, 0x2000));
}

static void an_absurd_register_number_is_refused(void **state)
{
	put_x86_cie(*state);
	put_fde(*state, 0x1000, 8, BYTES("\x07\xff\xff\xff\x07"));
	put_fde(*state, 0x2000, 8, BYTES("\x0e\xff\xff\xff\x07"));

	assert_null(rule_at(*state, 0x1000));
	assert_int_equal(rule_at(*state, 0x2000)->cfa.offset, 0xffffff);
}

static struct image *find_c_library(struct bench *bench)
{
	struct arena arena = { 0 };
	const char *note;
	Dl_info library;

	assert_true(dladdr(stdout, &library));

	struct elf_file *file = elf_file_open(
		finder_open_path(image_store_finder(bench->store), library.dli_fname), "");
	struct image_request request = { arch_find(file->machine, file->format), library.dli_fname,
					 file->build_id };
	struct image *image = image_store_find(bench->store, &request, &arena, &note);

	elf_file_close(file);
	arena_deinit(&arena);
	assert_non_null(image);
	return image;
}

static void the_c_library_reads_as_libdw_reads_it(void **state)
{
	struct image *image = find_c_library(*state);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(image_binary(image)->elf);
	struct elf_section text;
	uint64_t seed = 1;

	assert_true(elf_file_section(image_binary(image), ".text", &text));
	for (int i = 0; i < 3000; i++) {
		uint64_t vaddr = text.header.sh_addr + random_below(&seed, text.header.sh_size);
		const struct rule *rule = image_rule(image, vaddr);
		AUTO_FREE Dwarf_Frame *frame = NULL;
		Dwarf_Op *ops;
		size_t count;

		if (dwarf_cfi_addrframe(cfi, vaddr, &frame) != 0)
			continue;
		assert_non_null(rule);
		assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
		if (count == 1 && ops->atom == DW_OP_bregx) {
			assert_int_equal(rule->cfa.base, ops->number);
			assert_int_equal(rule->cfa.offset, ops->number2);
		}
	}
	dwarf_cfi_end(cfi);
}

static void a_sound_header_spares_the_index_and_agrees_with_it(void **state)
{
	const struct elf_file *file = image_binary(find_c_library(*state));
	struct elf_section frames, header;
	uint64_t seed = 2;

	assert_true(elf_file_section(file, ".eh_frame", &frames));
	assert_true(elf_file_section(file, ".eh_frame_hdr", &header));

	struct fde_table indexed = { frames.bytes, frames.header.sh_addr, file->format, true };
	struct fde_table searched = indexed;

	searched.header = header.bytes;
	searched.header_vaddr = header.header.sh_addr;
	for (int i = 0; i < 20000; i++) {
		uint64_t vaddr = random_below(&seed, frames.header.sh_addr);
		struct fde expected = { 0 }, found = { 0 };

		assert_int_equal(fde_find(&searched, vaddr, &found),
				 fde_find(&indexed, vaddr, &expected));
		assert_ptr_equal(found.body.data, expected.body.data);
	}
	assert_false(searched.is_indexed);
	fde_table_deinit(&indexed);
}

static void the_c_library_has_the_names_that_programs_call(void **state)
{
	static const char *const pairs[][2] = {
		{ "gsignal", "raise" },
		{ "__libc_free", "free" },
		{ "__nanosleep", "nanosleep" },
		{ "_IO_printf", "printf" },
	};
	struct image *image = find_c_library(*state);
	struct symbol alias, best;

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		assert_true(image_symbol_named(image, pairs[i][0], false, &alias));
		assert_true(image_symbol_at(image, alias.range.end - 1, &best));
		assert_int_equal(strcspn(best.name, "@"), strlen(pairs[i][1]));
		assert_memory_equal(best.name, pairs[i][1], strlen(pairs[i][1]));
	}
	assert_false(image_symbol_named(image, "rais", true, &alias));
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(only_stated_registers_are_listed),
		TEST(only_a_stated_undefined_return_address_ends_the_stack),
		TEST(an_unmentioned_return_address_is_in_the_link_register),
		TEST(expressions_outlive_libdw),
		TEST(overlapping_discarded_and_invalid_entries_spoil_no_other),
		TEST(an_absurd_register_number_is_refused),
		TEST(the_c_library_reads_as_libdw_reads_it),
		TEST(a_sound_header_spares_the_index_and_agrees_with_it),
		TEST(the_c_library_has_the_names_that_programs_call),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
