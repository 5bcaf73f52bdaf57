// Targets for what is read from a binary.
#include "bare_process.h"
#include "fuzz.h"
#include "image/go.h"
#include "image/go_table.h"
#include "image/private.h"
#include "patch.h"
#include "unwind/apply.h"

#define SAMPLES 12
#define GO_FUNCTIONS 8

typedef void ask_function(struct bare_process *bare, struct image *image, uint64_t vaddr);

static void ask_rule(struct bare_process *bare, struct image *image, uint64_t vaddr)
{
	const struct rule *rule = image_rule(image, vaddr);
	struct regs caller;
	struct range entry;

	if (image_table_entry_at(image, vaddr, &entry))
		CHECK(range_holds(entry, vaddr));
	if (rule)
		rule_apply(bare->process, rule, &bare->regs, &caller);
}

static void ask_tables(struct bare_process *bare, struct image *image, uint64_t vaddr)
{
	struct symbol symbol;

	ask_rule(bare, image, vaddr);
	if (image_symbol_at(image, vaddr, &symbol)) {
		CHECK(range_holds(symbol.range, vaddr));
		image_symbol_named(image, symbol.name, true, &symbol);
	}
}

static void ask_location(UNUSED struct bare_process *bare, struct image *image, uint64_t vaddr)
{
	const struct location *location = image_locate(image, vaddr);

	CHECK(location->depth >= 1);
	for (size_t i = 0; i < location->depth; i++) {
		touch_text(location->levels[i].function);
		touch_text(location->levels[i].file);
	}
}

static void ask_across(struct bare_process *bare, struct image *image, struct range code,
		       ask_function *ask)
{
	for (uint64_t i = 0; i < SAMPLES; i++)
		ask(bare, image, code.start + range_size(code) / SAMPLES * i);
}

static struct range code_of(const struct elf_file *file)
{
	struct elf_section text;
	GElf_Phdr load = { 0 };

	if (elf_file_section(file, ".text", &text))
		return (struct range){ text.header.sh_addr, text.header.sh_addr + text.bytes.size };
	elf_file_segment_of_type(file, PT_LOAD, &load);
	return (struct range){ load.p_vaddr, load.p_vaddr + load.p_memsz };
}

static void run_on_file(struct bytes input, ask_function *ask)
{
	struct elf_header header;
	struct bare_process bare;

	if (!elf_header_parse(input, &header) || !arch_find(header.machine, header.format))
		return;
	bare_process_init(&bare, arch_find(header.machine, header.format), (struct bytes){ 0 });

	struct image *image = image_from_memory(bare.process->store, bare.core.arch, input);

	if (image)
		ask_across(&bare, image, code_of(image_binary(image)), ask);
	image_close(image);
	bare_process_deinit(&bare);
}

// Symbols, .eh_frame and its index, .debug_frame and .ARM.exidx, in a small ELF file.
static void run_tables(struct bytes input)
{
	run_on_file(input, ask_tables);
}

const struct target target_tables = { "tables", run_tables };

// Units, ranges, scopes, lines and compressed sections, in a small ELF file.
static void run_dwarf(struct bytes input)
{
	run_on_file(input, ask_location);
}

const struct target target_dwarf = { "dwarf", run_dwarf };

// An architecture, then a bare .eh_frame that lies at BARE_CODE_ADDR and describes the addresses
// just below itself.
static void run_cfi(struct bytes input)
{
	struct cursor in = cursor_over(input, (struct byte_format){ 0 });
	const struct arch *arch = take_arch(&in);
	struct bare_process bare;

	if (!arch)
		return;
	bare_process_init(&bare, arch, (struct bytes){ 0 });

	struct image *image = image_from_eh_frame(
		bare.process->store, arch, cursor_take(&in, cursor_left(&in)), BARE_CODE_ADDR);

	if (image)
		ask_across(&bare, image,
			   (struct range){ BARE_CODE_ADDR - 4 * SAMPLES, BARE_CODE_ADDR },
			   ask_rule);
	image_close(image);
	bare_process_deinit(&bare);
}

const struct target target_cfi = { "cfi", run_cfi };

struct go_program {
	struct image *whole;
	uint64_t vaddrs[GO_FUNCTIONS];
};

static void ask_go(void *context)
{
	const struct go_program *program = context;
	const struct image *whole = program->whole;
	struct image *image = image_open(
		whole->context, &(struct image_request){ .arch = whole->arch }, whole->binary);

	for (size_t i = 0; i < GO_FUNCTIONS; i++) {
		struct source_level levels[8];
		size_t count =
			image_go_locate(image, program->vaddrs[i], levels, ARRAY_SIZE(levels));

		for (size_t k = 0; k < count; k++) {
			touch_text(levels[k].function);
			touch_text(levels[k].file);
		}
		image_go_role(image, program->vaddrs[i]);
		image_go_rule(image, program->vaddrs[i]);
	}
	image->binary = NULL;
	image_close(image);
}

static void offer(struct original *original, struct bytes part, uint64_t offset, size_t size)
{
	original_add_words(original, bytes_slice(part, offset, size), offset);
}

// Offers the records of a function, and returns an address inside it.
static uint64_t offer_go_function(struct original *original, const struct go_table *table,
				  size_t index)
{
	struct cursor in = cursor_over(table->functions, table->format);
	struct go_function function;

	cursor_seek(&in, 8 * index);
	CHECK(go_table_function_at(table, table->text + cursor_u32(&in), &function));
	offer(original, table->functions, 8 * index, 16);
	offer(original, table->functions, cursor_u32(&in), 96);
	offer(original, table->units, 4 * (uint64_t)function.first_file, 16);
	offer(original, function.inline_tree, 0, 64);
	for (size_t i = 0; i < GO_PC_TABLE_COUNT; i++)
		offer(original, table->pc_values, function.pc_tables[i], 24);
	return function.symbol.range.start + range_size(function.symbol.range) / 2;
}

static void add_go_program(const char *folder)
{
	struct elf_file *file = elf_file_open(original_open(folder, "program", NULL), "program");
	struct go_program *program = NEW(struct go_program);
	struct original *original = original_new(file->format, program);
	struct elf_section section;
	struct go_table table;

	program->whole = image_from_memory(empty_store(), arch_find(file->machine, file->format),
					   file->bytes);
	CHECK(go_table_open(program->whole, &table));
	CHECK(elf_file_section(image_binary(program->whole), ".gopclntab", &section));
	offer(original, section.bytes, 0, 80);
	for (size_t i = 0; i < GO_FUNCTIONS; i++)
		program->vaddrs[i] = offer_go_function(
			original, &table, (table.function_count - 1) * (i + 1) / GO_FUNCTIONS);
	elf_file_close(file);
}

static void run_go(struct bytes input)
{
	patches_run(input, ask_go);
}

const struct target target_go = { "go", run_go, add_go_program };
