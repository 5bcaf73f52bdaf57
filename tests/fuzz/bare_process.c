#include "bare_process.h"

#include "fuzz.h"

#define STACK_SIZE 256

static void fill_stack(uint8_t *stack, struct byte_format format, size_t code_size)
{
	for (size_t i = 0; i < STACK_SIZE / format.word_size; i++) {
		size_t at = i * format.word_size;

		store_uint(stack + at, format.word_size, format,
			   i % 3 ? BARE_CODE_ADDR + 4 * i % (code_size + 1)
				 : BARE_STACK_ADDR + at + 32);
	}
}

static void add_segment(struct core *core, uint64_t addr, uint64_t offset, size_t size,
			uint32_t flags)
{
	if (size)
		vec_push(&core->segments,
			 (struct core_segment){ { addr, addr + size }, offset, size, flags });
}

void bare_process_init(struct bare_process *bare, const struct arch *arch, struct bytes code)
{
	// The code comes last, where ASan guards its end.
	uint8_t *memory = must_allocate(malloc(STACK_SIZE + code.size));

	fill_stack(memory, arch->format, code.size);
	if (code.size)
		memcpy(memory + STACK_SIZE, code.data, code.size);
	*bare = (struct bare_process){
		.core = { arch, .page_size = 4096, .code_mask = UINT64_MAX, .bytes = &bare->bytes },
		.bytes = { .fd = -1, .mapped = { memory, STACK_SIZE + code.size } },
	};
	add_segment(&bare->core, BARE_CODE_ADDR, STACK_SIZE, code.size, PF_R | PF_X);
	add_segment(&bare->core, BARE_STACK_ADDR, 0, STACK_SIZE, PF_R | PF_W);
	for (int slot = 0; slot < REG_SLOTS; slot++)
		regs_set(&bare->regs, slot,
			 slot == arch->link ? BARE_CODE_ADDR + 8 : BARE_STACK_ADDR + 32);
	bare->process =
		process_open(&bare->core, empty_store(), (struct bytes){ 0 }, &bare->warnings);
}

void bare_process_deinit(struct bare_process *bare)
{
	struct image_store *store = bare->process->store;

	process_close(bare->process);
	image_store_close(store);
	warnings_deinit(&bare->warnings);
	vec_deinit(&bare->core.segments);
	map_deinit(&bare->bytes.copies);
	arena_deinit(&bare->bytes.arena);
	free((void *)bare->bytes.mapped.data);
}
