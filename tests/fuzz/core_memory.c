// Targets that patch the memory of real cores. The linker sends every call of core_view() here,
// where it is answered from copies of the pages, whose ends ASan guards.
#include "base/map.h"
#include "fuzz.h"
#include "patch.h"
#include "report/analyze.h"
#include "runtime/python.h"

#define PAGE 4096
// A first run gets memory in pieces of this size, to show which words the parser reads.
#define PIECE 128
// Pieces that follow on beyond this are part of a search, and not worth patching.
#define LONGEST_RECORD 1024

struct subject {
	void (*exercise)(struct subject *subject, struct process *process);
	int fd;
	struct core *core;
	struct warnings warnings;
	struct search_paths paths;
	struct image_store *store;
	struct stack *stacks; // of the undamaged core
	struct map pages;

	struct original *learning; // during the first run
	struct map learnt_words;
	uint64_t run_start, run_end;
};

static struct subject *current;

struct bytes __real_core_view(struct core *core, uint64_t addr);

static struct bytes copied_page(struct subject *subject, uint64_t addr)
{
	void **slot = map_slot_number(&subject->pages, addr);

	if (!*slot) {
		struct bytes page = __real_core_view(subject->core, addr);

		if (page.size < PAGE)
			return (struct bytes){ 0 };
		*slot = memcpy(must_allocate(malloc(PAGE)), page.data, PAGE);
	}
	return (struct bytes){ *slot, PAGE };
}

static void learn(struct subject *subject, struct bytes piece, uint64_t addr)
{
	size_t size = subject->core->arch->format.word_size;

	if (addr != subject->run_end)
		subject->run_start = addr;
	subject->run_end = addr + piece.size;
	if (addr - subject->run_start >= LONGEST_RECORD)
		return;
	for (size_t at = -addr % size; at < piece.size; at += size) {
		void **is_known = map_slot_number(&subject->learnt_words, addr + at);

		if (!*is_known)
			original_add_words(subject->learning, bytes_slice(piece, at, size),
					   addr + at);
		*is_known = subject;
	}
}

struct bytes __wrap_core_view(struct core *core, uint64_t addr)
{
	if (!current)
		return __real_core_view(core, addr);

	struct bytes view = bytes_slice(copied_page(current, addr & -PAGE), addr % PAGE, PAGE);

	if (current->learning) {
		view = bytes_slice(view, 0, PIECE - addr % 8);
		learn(current, view, addr);
	}
	return view;
}

static void run_subject(void *context)
{
	struct subject *subject = current = context;
	CLEANUP(warnings_deinit) struct warnings warnings = { 0 };
	struct process *process =
		process_open(subject->core, subject->store, (struct bytes){ 0 }, &warnings);

	subject->exercise(subject, process);
	process_close(process);
	image_store_settle(subject->store);
	current = NULL;
}

static void run(struct bytes input)
{
	patches_run(input, run_subject);
}

static void keep_stacks(struct subject *subject, struct process *process)
{
	struct unwinder *unwinder = unwinder_open(process);

	subject->stacks = NEW_ARRAY(struct stack, process->core->threads.count);
	for (size_t i = 0; i < process->core->threads.count; i++)
		unwind_thread(unwinder, &process->core->threads.items[i], false,
			      &subject->stacks[i]);
	unwinder_close(unwinder);
}

static void add_subject(const char *folder, void (*exercise)(struct subject *, struct process *))
{
	struct subject *subject = NEW(struct subject);
	struct error error;

	close(original_open(folder, "root", &subject->paths.sysroot));
	close(original_open(folder, "program", &subject->paths.executable));
	subject->store = image_store_open(&subject->paths, NULL, &no_host);
	subject->fd = original_open(folder, "core", NULL);
	subject->core = core_open(subject->fd, &no_host, &subject->warnings, &error);
	CHECK(subject->core);
	subject->exercise = keep_stacks;
	run_subject(subject);

	subject->exercise = exercise;
	subject->learning = original_new(subject->core->arch->format, subject);
	run_subject(subject);
	subject->learning = NULL;
}

static void place_modules(UNUSED struct subject *subject, struct process *process)
{
	vec_for_each(module, &process->modules) {
		touch_text(module->path);
		touch_bytes(module->build_id);
		module_image(process, module);
		touch_bytes(process_view(process, module->range.end - 1));
	}
}

static void add_link_map(const char *folder)
{
	add_subject(folder, place_modules);
}

const struct target target_link_map = { "link_map", run, add_link_map };

static void describe_generated_code(struct subject *subject, struct process *process)
{
	vec_for_each(frame, &subject->stacks[0].frames) {
		uint64_t addr = frame_addr(frame);
		struct placement placement;

		if (process_module_at(process, addr))
			continue;
		if (process_place(process, addr, &placement))
			image_rule(placement.image, addr - placement.bias);
		touch_text(process_locate(process, addr)->levels[0].function);
	}
}

static void add_jit(const char *folder)
{
	add_subject(folder, describe_generated_code);
}

const struct target target_jit = { "jit", run, add_jit };

static void read_python_frames(struct subject *subject, struct process *process)
{
	const struct core *core = process->core;
	struct python *python = python_find(process, subject->stacks, core->threads.count);

	for (size_t i = 0; python && i < core->threads.count; i++) {
		size_t count;
		const struct python_frame *frames =
			python_frames(python, &subject->stacks[i], &count);

		for (size_t k = 0; k < count; k++) {
			CHECK(frames[k].native_index <= subject->stacks[i].frames.count);
			CHECK(k == 0 || frames[k].native_index >= frames[k - 1].native_index);
			touch_text(frames[k].source.function);
			touch_text(frames[k].source.file);
		}
	}
}

static void add_python(const char *folder)
{
	add_subject(folder, read_python_frames);
}

const struct target target_python = { "python", run, add_python };

// Stacks, signal frames, exceptions, locks, last words, goroutines and variables.
static void analyze(struct subject *subject, UNUSED struct process *process)
{
	const struct analysis_options options = { DEFAULT_MAX_FRAMES, .variables = true };
	struct error error;
	struct report *report =
		analyze_core(subject->fd, "core", &options, subject->store, &no_host, &error);

	CHECK(report);
	render(report);
	report_close(report);
}

static void add_crash(const char *folder)
{
	add_subject(folder, analyze);
}

const struct target target_crash = { "crash", run, add_crash };
