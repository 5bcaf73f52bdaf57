#include "process/jit/jit.h"

#include "base/limits.h"
#include "process/jit/perf_map.h"
#include "process/jit/registry.h"

struct jit *jit_open(struct process *process, struct bytes perf_map)
{
	struct jit *jit = NEW(struct jit);

	jit->process = jit->fde_reader.process = process;
	jit->perf_map = perf_map;
	jit_search(jit);
	perf_map_parse(perf_map, &jit->perf_names, process->warnings);
	return jit;
}

void jit_close(struct jit *jit)
{
	if (!jit)
		return;
	vec_for_each(image, &jit->open_images)
		image_close(*image);
	vec_deinit(&jit->open_images);
	map_deinit(&jit->images);
	vec_deinit(&jit->objects.entries);
	vec_deinit(&jit->object_entries);
	vec_deinit(&jit->fdes.entries);
	vec_deinit(&jit->names.entries);
	vec_deinit(&jit->perf_names.entries);
	free(jit);
}

static struct image *open_fde(struct jit *jit, uint64_t addr)
{
	return fde_image(&jit->fde_reader, addr);
}

// Opens the image that the record at `addr` stands for, once, even if that fails.
static struct image *image_of(struct jit *jit, uint64_t addr,
			      struct image *(*open)(struct jit *, uint64_t))
{
	void **slot = map_slot_number(&jit->images, addr);

	if (!*slot) {
		struct image *image = open(jit, addr);

		if (image)
			vec_push(&jit->open_images, image);
		*slot = image ? (void *)image : jit;
	}
	return *slot == jit ? NULL : *slot;
}

struct image *jit_object_at(struct jit *jit, uint64_t addr)
{
	const struct jit_entry *entry = jit_index_find(&jit->objects, addr);

	return entry ? image_of(jit, jit->object_entries.items[~entry->value], jit_gdb_image)
		     : NULL;
}

struct image *jit_tables_at(struct jit *jit, uint64_t addr)
{
	const struct jit_entry *entry = jit_index_find(&jit->fdes, addr);
	struct image *image = entry ? image_of(jit, entry->value, open_fde) : NULL;

	return image ? image : jit_object_at(jit, addr);
}

bool jit_name_at(struct jit *jit, uint64_t addr, struct symbol *ret)
{
	const struct jit_entry *entry = jit_index_find(&jit->names, addr);
	const char *name =
		entry ? process_read_string(jit->process, entry->value, LIMIT_NAME_LENGTH) : NULL;

	if (!name || !*name) {
		entry = jit_index_find(&jit->perf_names, addr);
		if (!entry)
			return false;
		name = perf_map_name(jit->perf_map, entry->value, &jit->process->arena);
	}
	*ret = (struct symbol){ entry->range, name };
	return true;
}
