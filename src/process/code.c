// What describes the code at an address, and what it is called.
#include "process/jit/jit.h"
#include "process/private.h"

// NULL unless `addr`, which lies outside every module, is code.
static struct jit *jit_for(struct process *process, uint64_t addr)
{
	struct process_private *inner = process->inner;

	if (!process_is_code(process, addr))
		return NULL;
	if (!inner->jit)
		inner->jit = jit_open(process, inner->perf_map);
	return inner->jit;
}

// `jit_image_at` chooses among what a JIT compiler registered.
static bool place(struct process *process, uint64_t addr,
		  struct image *(*jit_image_at)(struct jit *, uint64_t), struct placement *ret)
{
	struct module *module = process_module_at(process, addr);
	struct jit *jit = module ? NULL : jit_for(process, addr);
	struct image *image = NULL;

	if (module)
		image = module_image(process, module);
	else if (jit)
		image = jit_image_at(jit, addr);
	if (image)
		*ret = (struct placement){ image, module ? module->bias : 0 };
	return image != NULL;
}

bool process_place(struct process *process, uint64_t addr, struct placement *ret)
{
	return place(process, addr, jit_tables_at, ret);
}

static bool find_jit_name(struct process *process, uint64_t addr, struct symbol *ret)
{
	struct jit *jit = process_module_at(process, addr) ? NULL : jit_for(process, addr);

	return jit && jit_name_at(jit, addr, ret);
}

bool process_symbol_at(struct process *process, uint64_t addr, struct symbol *ret)
{
	struct placement found;

	if (!place(process, addr, jit_object_at, &found) ||
	    !image_symbol_at(found.image, addr - found.bias, ret))
		return find_jit_name(process, addr, ret);
	ret->range.start += found.bias;
	ret->range.end += found.bias;
	return true;
}

static void report_missing(struct process *process, struct module *module)
{
	if (module->inner->was_reported || (module->image && image_binary(module->image)))
		return;
	module->inner->was_reported = true;
	warnings_add(process->warnings, "%s: %s", module->path, module->note ?: "binary not found");
}

// Has a JIT compiler's name for the address, or nothing.
static const struct location *bare_location(struct process *process, uint64_t addr)
{
	void **slot = map_slot_number(&process->inner->bare_locations, addr);
	struct location *location = *slot;
	struct symbol symbol;

	if (location)
		return location;
	location = arena_alloc(&process->arena, 1, sizeof(*location) + sizeof(*location->levels));
	location->depth = 1;
	if (find_jit_name(process, addr, &symbol))
		location->symbol = location->levels[0].function = symbol.name;
	return *slot = location;
}

const struct location *process_locate(struct process *process, uint64_t addr)
{
	struct module *module = process_module_at(process, addr);
	struct placement found;
	bool is_placed = place(process, addr, jit_object_at, &found);

	if (module)
		report_missing(process, module);
	if (!is_placed)
		return bare_location(process, addr);

	const struct location *location = image_locate(found.image, addr - found.bias);

	if (module || location->levels[0].function || location->levels[0].file)
		return location;
	return bare_location(process, addr);
}

void process_locate_all(struct process *process, const uint64_t *addrs, size_t count)
{
	AUTO_FREE struct location_query *queries = NEW_ARRAY(struct location_query, count);
	size_t placed = 0;

	for (size_t i = 0; i < count; i++) {
		struct placement found;

		if (place(process, addrs[i], jit_object_at, &found))
			queries[placed++] =
				(struct location_query){ .image = found.image,
							 .vaddr = addrs[i] - found.bias };
	}
	image_locate_all(queries, placed);
}
