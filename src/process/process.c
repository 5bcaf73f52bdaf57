#include "process/process.h"

#include "process/jit/jit.h"
#include "process/private.h"

static void add_vdso(struct process *process)
{
	uint64_t addr;

	if (!core_auxv(process->core, AT_SYSINFO_EHDR, &addr))
		return;

	const struct core_segment *segment = core_segment_at(process->core, addr);
	struct module *listed = process_module_at(process, addr);
	struct module module = module_new(process, NULL);
	const struct layout *layout = process_dumped_layout(process, addr);

	if (!segment)
		return;
	if (layout)
		module_place_dumped(process, &module, layout, addr);
	else
		module.bias = addr;
	module.path = "[vdso]";
	module.range = (struct range){ addr, segment->range.end };
	module.inner->is_vdso = true;
	if (!layout)
		module.note = "the vDSO is only ever in the core, and this one does not hold it";
	// The link map has it under its soname.
	if (listed && listed->range.start == addr && !listed->is_executable)
		*listed = module;
	else
		vec_push(&process->modules, module);
	modules_settle(process);
}

// After `ld.so PROGRAM`, the kernel knows only of the loader, and takes it for a static executable.
static struct module *find_run_by_loader(struct process *process, const struct module *started)
{
	uint64_t base;

	if (!core_auxv(process->core, AT_BASE, &base) || base ||
	    module_has_loader_debug(process, started))
		return NULL;
	vec_for_each(module, &process->modules) {
		if (module_has_loader_debug(process, module))
			return module;
	}
	return NULL;
}

static struct module *find_executable(struct process *process)
{
	static const uint64_t pointers[] = { AT_PHDR, AT_ENTRY };
	struct module *module = NULL;
	uint64_t addr;

	for (size_t i = 0; i < ARRAY_SIZE(pointers) && !module; i++) {
		if (core_auxv(process->core, pointers[i], &addr))
			module = process_module_at(process, addr);
	}
	if (!module)
		return NULL;

	struct module *program = find_run_by_loader(process, module);

	if (program) {
		module->is_executable = false;
		module = program;
		module->inner->was_run_by_loader = true;
	}
	module->is_executable = true;
	return module;
}

// Only its file can say whether an executable without headers is position-independent. Failing
// that, a 64-bit one never is where it lies below 4 GiB.
static void place_executable(struct process *process, struct module *executable)
{
	module_image(process, executable);
	if (!executable->inner->layout && process->arch->format.word_size == 8 &&
	    executable->range.start < 4 * GIB)
		executable->bias = 0;
}

struct process *process_open(struct core *core, struct image_store *store, struct bytes perf_map,
			     struct warnings *warnings)
{
	struct process *process = NEW(struct process);

	*process = (struct process){
		.core = core, .arch = core->arch, .store = store, .warnings = warnings
	};
	process->inner = ARENA_NEW(&process->arena, struct process_private);
	process->inner->perf_map = perf_map;
	if (core->mappings.count)
		modules_from_mappings(process);
	else
		modules_from_link_map(process);
	modules_settle(process);
	add_vdso(process);
	process->executable = find_executable(process);
	if (process->executable && !process->executable->inner->layout)
		place_executable(process, process->executable);
	return process;
}

void process_close(struct process *process)
{
	if (!process)
		return;
	modules_close(process);
	jit_close(process->inner->jit);
	map_deinit(&process->inner->bare_locations);
	arena_deinit(&process->arena);
	free(process);
}

struct module *process_module_at(struct process *process, uint64_t addr)
{
	struct module *module = process->inner->last_module;

	if (module && range_holds(module->range, addr))
		return module;
	module = RANGE_FIND(process->modules.items, process->modules.count, addr);
	if (module)
		process->inner->last_module = module;
	return module;
}
