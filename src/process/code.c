// What describes the code at an address, and what it is called.
#include "process/private.h"

bool process_place(struct process *process, uint64_t addr, struct placement *ret)
{
	struct module *module = process_module_at(process, addr);

	if (!module || !module_image(process, module))
		return false;
	*ret = (struct placement){ module->image, module->bias };
	return true;
}

bool process_symbol_at(struct process *process, uint64_t addr, struct symbol *ret)
{
	struct placement place;

	if (!process_place(process, addr, &place) ||
	    !image_symbol_at(place.image, addr - place.bias, ret))
		return false;
	ret->range.start += place.bias;
	ret->range.end += place.bias;
	return true;
}

static void report_missing(struct process *process, struct module *module)
{
	if (module->private->was_reported || (module->image && image_binary(module->image)))
		return;
	module->private->was_reported = true;
	warnings_add(process->warnings, "%s is missing%s%s", module->path, module->note ? ": " : "",
		     module->note ? module->note : "");
}

const struct location *process_locate(struct process *process, uint64_t addr)
{
	struct module *module = process_module_at(process, addr);
	struct placement place;
	bool is_placed = process_place(process, addr, &place);

	if (module)
		report_missing(process, module);
	if (is_placed)
		return image_locate(place.image, addr - place.bias);
	if (!process->private->unknown_location) {
		struct location *location = arena_alloc(
			&process->arena, 1, sizeof(*location) + sizeof(*location->levels));

		location->depth = 1;
		process->private->unknown_location = location;
	}
	return process->private->unknown_location;
}

void process_locate_all(struct process *process, const uint64_t *addrs, size_t count)
{
	AUTO_FREE struct location_query *queries = NEW_ARRAY(struct location_query, count);
	size_t placed = 0;

	for (size_t i = 0; i < count; i++) {
		struct placement place;

		if (process_place(process, addrs[i], &place))
			queries[placed++] =
				(struct location_query){ .image = place.image,
							 .vaddr = addrs[i] - place.bias };
	}
	image_locate_all(queries, placed);
}
