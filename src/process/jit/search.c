// The search of the modules' data for registries.
#include "base/limits.h"
#include "process/jit/registry.h"

// Of a larger data segment, this much of each end is searched. A static runtime is linked last.
#define MAX_SEARCHED_DATA (8 * MIB)

#define VISITS_SPAN 4096
#define RECORD_ALIGNMENT 4
#define VISITS_WORDS (VISITS_SPAN / RECORD_ALIGNMENT / 64)

// A bit for each place in a span of memory where a record can start. Records lie close together,
// so this is far smaller and faster than a map entry for each.
struct visits {
	uint64_t by_any_walk[VISITS_WORDS], by_last_walk[VISITS_WORDS];
	uintptr_t last_walk;
};

static const struct jit_registry *const registries[] = { &jit_gdb, &jit_libgcc, &jit_llvm,
							 &jit_libunwind };

bool jit_count_record(struct jit *jit)
{
	if (++jit->record_count == LIMIT_JIT_RECORDS + 1)
		warnings_add(jit->process->warnings,
			     "JIT code is registered in more than %d records; the rest is not read",
			     LIMIT_JIT_RECORDS);
	return jit->record_count <= LIMIT_JIT_RECORDS;
}

static struct visits *visits_around(struct jit *jit, uint64_t addr)
{
	void **slot = map_slot_number(&jit->visited, addr / VISITS_SPAN);

	if (!*slot)
		*slot = arena_alloc(&jit->visited.arena, 1, sizeof(struct visits));

	struct visits *visits = *slot;

	if (visits->last_walk != jit->walk)
		memset(visits->by_last_walk, 0, sizeof(visits->by_last_walk));
	visits->last_walk = jit->walk;
	return visits;
}

enum jit_visit jit_visit(struct jit *jit, uint64_t addr)
{
	if (!jit_count_record(jit))
		return VISIT_KNOWN;

	struct visits *visits = visits_around(jit, addr);
	size_t place = addr % VISITS_SPAN / RECORD_ALIGNMENT, word = place / 64;
	uint64_t bit = BIT(place % 64);

	if (visits->by_any_walk[word] & bit)
		return visits->by_last_walk[word] & bit ? VISIT_LOOP : VISIT_KNOWN;
	visits->by_any_walk[word] |= bit;
	visits->by_last_walk[word] |= bit;
	return VISIT_FIRST;
}

void jit_warn_damaged(struct jit *jit, const char *registry)
{
	warnings_add(jit->process->warnings,
		     "the %s registry of JIT code is damaged or circular, and is read only in part",
		     registry);
}

struct module_search {
	struct jit *jit;
	struct module *module;
	bool has_registry[ARRAY_SIZE(registries)];
};

// Following any pointer on a mere chance would decompress a whole core again. That is done only in
// a module that is known to have the registry.
static void find_known_registries(struct module_search *search)
{
	struct image *image = module_image(search->jit->process, search->module);
	struct symbol symbol;

	for (size_t i = 0; image && i < ARRAY_SIZE(registries); i++)
		search->has_registry[i] =
			image_symbol_named(image, registries[i]->symbol, false, &symbol);
}

static void probe(struct module_search *search, struct jit_slot slot)
{
	struct jit *jit = search->jit;

	for (size_t i = 0; i < ARRAY_SIZE(registries); i++) {
		if (registries[i]->has_shape && !registries[i]->has_shape(jit, slot))
			continue;
		jit->walk++;
		jit->process->inner->reads_only_at_hand = !search->has_registry[i];
		registries[i]->read(jit, slot);
		jit->process->inner->reads_only_at_hand = true;
	}
}

static void search_range(struct module_search *search, uint64_t start, uint64_t end)
{
	struct process *process = search->jit->process;
	size_t word = process->arch->format.word_size;

	for (uint64_t addr = start; addr < end && core_is_at_hand(process->core, addr);) {
		struct cursor in =
			cursor_over(bytes_slice(core_view(process->core, addr), 0, end - addr),
				    process->arch->format);

		if (cursor_left(&in) < word)
			return;
		for (; cursor_left(&in) >= word; addr += word) {
			struct jit_slot slot = { addr, cursor_word(&in) };
			const struct core_segment *target =
				slot.value >= process->core->page_size &&
						(slot.value & (word - 1)) == 0
					? core_segment_at(process->core, slot.value)
					: NULL;

			if (target && (target->flags & PF_W))
				probe(search, slot);
		}
	}
}

static void search_module(struct jit *jit, struct module *module)
{
	struct core *core = jit->process->core;
	struct module_search search = { .jit = jit, .module = module };
	size_t rank = RANGE_RANK(core->segments.items, core->segments.count, module->range.start);

	if (core_has_skipped(core))
		find_known_registries(&search);

	// Without headers, a module's range leaves out the .bss that follows it.
	uint64_t end = module->range.end + (module->inner->layout ? 0 : MAX_SEARCHED_DATA);

	if (module < vec_last(&jit->process->modules))
		end = MIN(end, module[1].range.start);
	for (size_t i = rank ? rank - 1 : 0;
	     i < core->segments.count && core->segments.items[i].range.start < end; i++) {
		const struct core_segment *segment = &core->segments.items[i];
		uint64_t from = MAX(segment->range.start, module->range.start);
		uint64_t to = MIN(segment->range.start + segment->dumped, end);

		if (!(segment->flags & PF_W) || from >= to)
			continue;
		if (to - from > 2 * MAX_SEARCHED_DATA) {
			search_range(&search, from, from + MAX_SEARCHED_DATA);
			from = page_down(to - MAX_SEARCHED_DATA, core->page_size);
		}
		search_range(&search, from, to);
	}
}

void jit_search(struct jit *jit)
{
	struct process *process = jit->process;

	process->inner->reads_only_at_hand = true;
	vec_for_each(module, &process->modules)
		search_module(jit, module);
	process->inner->reads_only_at_hand = false;
	map_deinit(&jit->visited);
}
