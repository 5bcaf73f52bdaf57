#include "report/analyze.h"

#include "report/diagnosis.h"
#include "report/frames.h"
#include "unwind/tail_calls.h"

static void add_identity(struct report *report, const struct process *process, int fd,
			 const char *path)
{
	static const char *const writers[] = {
		[WRITER_KERNEL] = "kernel", [WRITER_GDB] = "gdb", [WRITER_QEMU] = "qemu"
	};
	const struct core *core = process->core;
	struct stat status;

	report->core_path = arena_strdup(&report->arena, path);
	report->architecture = core->arch->name;
	report->big_endian = core->arch->format.big_endian;
	report->writer = writers[core->writer];
	if (fstat(fd, &status) == 0)
		report->modified = status.st_mtime;
	report->pid = core->pid;
	report->name = arena_strdup(&report->arena, core->name);
	if (process->executable)
		report->executable = arena_strdup(&report->arena, process->executable->path);
}

static void add_modules(struct report *report, const struct process *process)
{
	report->module_count = process->modules.count;
	report->modules = ARENA_ARRAY(&report->arena, struct report_module, report->module_count);
	for (size_t i = 0; i < report->module_count; i++) {
		const struct module *module = &process->modules.items[i];

		report->modules[i] = (struct report_module){
			.path = arena_strdup(&report->arena, module->path),
			.start = module->range.start,
			.end = module->range.end,
		};
	}
}

static const char *path_of(struct arena *arena, const struct elf_file *file)
{
	return file ? arena_strdup(arena, file->path) : NULL;
}

// Only for a module with a frame was debuginfo looked for.
static void add_files(struct arena *arena, const struct module *module, bool has_frames,
		      struct report_module *entry)
{
	const char *debug_note = NULL;

	if (module->build_id.size)
		entry->build_id = arena_hex(arena, module->build_id);
	if (module->image) {
		entry->status = module->is_verified ? MODULE_VERIFIED : MODULE_UNVERIFIED;
		entry->binary = path_of(arena, image_binary(module->image));
	} else if (module->was_sought) {
		entry->status = MODULE_MISSING;
	}
	if (module->image && has_frames) {
		entry->debuginfo = path_of(arena, image_debug_file(module->image));
		debug_note = image_debug_note(module->image);
	}
	if (module->note && debug_note)
		entry->note = arena_printf(arena, "%s; %s", module->note, debug_note);
	else
		entry->note = arena_strdup(arena, module->note ?: debug_note);
}

// What is known only once all the work is done.
static void add_findings(struct report *report, const struct process *process)
{
	const struct warnings *warnings = process->warnings;
	AUTO_FREE bool *has_frames = NEW_ARRAY(bool, report->module_count);

	for (const struct report_thread *thread = report->threads;
	     thread < report->threads + report->thread_count; thread++) {
		for (size_t i = 0; i < thread->frame_count; i++) {
			if (thread->frames[i].site->module)
				has_frames[thread->frames[i].site->module - report->modules] = true;
		}
	}
	for (size_t i = 0; i < report->module_count; i++)
		add_files(&report->arena, &process->modules.items[i], has_frames[i],
			  &report->modules[i]);
	report->truncated = process->core->truncated;
	report->warning_count = warnings->lines.count;
	report->warnings = ARENA_ARRAY(&report->arena, const char *, report->warning_count);
	for (size_t i = 0; i < report->warning_count; i++)
		report->warnings[i] = arena_strdup(&report->arena, warnings->lines.items[i]);
}

static void add_stacks(struct report *report, struct process *process,
		       const struct analysis_options *options, const struct host *host)
{
	const struct core *core = process->core;
	AUTO_FREE struct stack *stacks = NEW_ARRAY(struct stack, core->threads.count);
	struct unwinder *unwinder = unwinder_open(process);

	for (size_t i = 0; i < core->threads.count; i++) {
		// Thousands of threads that need the scan would otherwise look like a stall.
		host_progress(host, "", 0, 0);
		unwind_thread(unwinder, &core->threads.items[i], options->variables, &stacks[i]);
	}
	unwinder_close(unwinder);
	tail_calls_insert(process, stacks, core->threads.count);
	report_add_threads(report, process, stacks);
	report_diagnose(report, process, stacks);
	for (size_t i = 0; i < core->threads.count; i++)
		stack_deinit(&stacks[i]);
}

struct report *analyze_core(int fd, const char *path, const struct analysis_options *options,
			    struct image_store *store, const struct host *host, struct error *error)
{
	CLEANUP(warnings_deinit) struct warnings warnings = { 0 };
	struct core *core = core_open(fd, host, &warnings, error);

	if (!core)
		return NULL;

	struct process *process = process_open(core, store, options->perf_map, &warnings);
	struct report *report = report_open();

	add_identity(report, process, fd, path);
	add_modules(report, process);
	add_stacks(report, process, options, host);
	if (options->source_lines)
		report_add_source(report, process);
	add_findings(report, process);
	report_limit_frames(report, options->max_frames);
	process_close(process);
	core_close(core);
	return report;
}
