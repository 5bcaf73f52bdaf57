// Each call of the evaluation loop keeps a record on the C stack: a _PyCFrame up to 3.12, an entry
// frame since. Its address tells which thread and which C frame run the Python frames that go with
// it. So neither symbols nor thread ids are needed, and it does not matter how the loop was split.
#include "runtime/python.h"

#include "base/limits.h"
#include "runtime/python_code.h"

#define OWNER_ENTRY 3 // FRAME_OWNED_BY_CSTACK; from 3.14, FRAME_OWNED_BY_INTERPRETER

// One call of the evaluation loop.
struct evaluation {
	struct range record; // the first byte of what it keeps on the C stack
	size_t first, count; // its part of `sources`
	bool is_placed;
};

struct python {
	struct process *process;
	struct evaluation *evaluations; // sorted
	size_t evaluation_count;
	const struct source_level **sources;
	struct range *stack_pointers; // of each thread's last frame; sorted
};

struct walk {
	struct process *process;
	struct python_layout layout;
	struct python_codes codes;
	struct map visited;
	size_t visited_count;
	VEC(struct evaluation) evaluations;
	VEC(const struct source_level *) sources;
};

static bool give_up(struct walk *walk, const char *reason)
{
	warnings_add(walk->process->warnings, "some Python frames are missing: %s", reason);
	return false;
}

// Reads a link, which may be null.
static bool follow(struct walk *walk, uint64_t field, uint64_t *ret)
{
	return process_read_word(walk->process, field, ret) ||
	       give_up(walk, "the interpreter's state leads to memory that the core lacks");
}

// Whether to go on with a node of a list.
static bool visit(struct walk *walk, uint64_t node)
{
	if (!node)
		return false;
	if (++walk->visited_count > LIMIT_PYTHON_RECORDS)
		return give_up(walk, "there are too many");

	void **seen = map_slot_number(&walk->visited, node);

	if (*seen)
		return give_up(walk, "a list in the interpreter's state is circular");
	*seen = walk;
	return true;
}

// Records that `count` sources, from `first` on, belong to the call that keeps `record`.
static void add_evaluation(struct walk *walk, uint64_t record, size_t first, size_t count)
{
	vec_push(&walk->evaluations,
		 (struct evaluation){ { record, record + 1 }, first, count, false });
}

static bool is_entry_frame(const struct walk *walk, uint64_t frame)
{
	uint64_t owner;

	return walk->layout.minor >= 12 &&
	       process_read_uint(walk->process, frame + walk->layout.frame_owner, 1, &owner) &&
	       owner == OWNER_ENTRY;
}

// From 3.13 a specialised call of a class pushes a frame of no source below that of __init__.
static bool is_shim(const struct source_level *source)
{
	return !source->line && source->file && strcmp(source->file, "__init__") == 0;
}

// Adds the frames from `frame` up to `end`, an entry frame or the outermost, and returns where it
// stopped: 0 for the outermost, and also if the list is damaged.
static uint64_t add_frames(struct walk *walk, uint64_t frame, uint64_t end)
{
	while (frame != end && !is_entry_frame(walk, frame)) {
		if (!visit(walk, frame))
			return 0;

		const struct source_level *source = python_source_of(&walk->codes, frame);

		if (!source)
			return give_up(walk,
				       "a frame is damaged, or in memory that the core lacks");
		if (!is_shim(source))
			vec_push(&walk->sources, source);
		if (!follow(walk, frame + walk->layout.frame_previous, &frame))
			return 0;
	}
	return frame;
}

// 3.10 calls the loop once for each frame, and keeps frames and CFrames in two lists.
static void read_paired_lists(struct walk *walk, uint64_t thread)
{
	const struct python_layout *layout = &walk->layout;
	CLEANUP(vec_cleanup) VEC(uint64_t) records = { 0 };
	size_t first = walk->sources.count;
	uint64_t frame, cframe;

	if (!follow(walk, thread + layout->thread_frame, &frame) ||
	    !follow(walk, thread + layout->thread_cframe, &cframe))
		return;
	add_frames(walk, frame, 0);
	// The last one is part of the thread state, and its link is never set.
	while (cframe != thread + layout->thread_root_cframe && visit(walk, cframe)) {
		vec_push(&records, cframe);
		if (!follow(walk, cframe + layout->cframe_previous, &cframe))
			break;
	}

	size_t count = walk->sources.count - first;

	// The loop links its CFrame before its frame, and unlinks it first too, so for a moment
	// either list is one longer, at its inner end.
	size_t spare_frames = count == records.count + 1;
	size_t spare_records = records.count == count + 1;

	for (size_t i = 0; i + spare_frames < count && i + spare_records < records.count; i++)
		add_evaluation(walk, records.items[i + spare_records], first + i + spare_frames, 1);
}

// In 3.11 and 3.12 each _PyCFrame points to the innermost of its frames.
static void read_cframes(struct walk *walk, uint64_t thread)
{
	const struct python_layout *layout = &walk->layout;
	uint64_t cframe, frame, previous, end;

	if (!follow(walk, thread + layout->thread_cframe, &cframe))
		return;
	for (; visit(walk, cframe) && follow(walk, cframe + layout->cframe_frame, &frame) &&
	       follow(walk, cframe + layout->cframe_previous, &previous) && previous &&
	       follow(walk, previous + layout->cframe_frame, &end);
	     cframe = previous) {
		size_t first = walk->sources.count;

		add_frames(walk, frame, end);
		add_evaluation(walk, cframe, first, walk->sources.count - first);
	}
}

// From 3.13 there is one list, in which each call's frames are followed by its entry frame.
static void read_entry_frames(struct walk *walk, uint64_t thread)
{
	uint64_t link = thread + walk->layout.thread_frame;

	for (uint64_t frame; follow(walk, link, &frame);) {
		size_t first = walk->sources.count;
		uint64_t entry = add_frames(walk, frame, 0);

		if (!visit(walk, entry))
			return;
		add_evaluation(walk, entry, first, walk->sources.count - first);
		link = entry + walk->layout.frame_previous;
	}
}

static void read_interpreter(struct walk *walk, uint64_t interpreter)
{
	const struct python_layout *layout = &walk->layout;
	uint64_t link = interpreter + layout->interpreter_threads;

	for (uint64_t thread, owner; follow(walk, link, &thread) && visit(walk, thread) &&
				     follow(walk, thread + layout->thread_interpreter, &owner);
	     link = thread + layout->thread_next) {
		if (owner != interpreter) {
			give_up(walk, "the list of threads is damaged");
			return;
		}
		if (layout->minor == 10)
			read_paired_lists(walk, thread);
		else if (layout->minor <= 12)
			read_cframes(walk, thread);
		else
			read_entry_frames(walk, thread);
	}
}

static void read_runtime(struct walk *walk)
{
	uint64_t link = walk->layout.runtime + walk->layout.runtime_interpreters;

	walk->codes = (struct python_codes){ .process = walk->process, .layout = &walk->layout };
	for (uint64_t interpreter; follow(walk, link, &interpreter) && visit(walk, interpreter);
	     link = interpreter + walk->layout.interpreter_next)
		read_interpreter(walk, interpreter);
	python_codes_deinit(&walk->codes);
}

static struct python *keep(const struct walk *walk, const struct stack *stacks, size_t count)
{
	struct arena *arena = &walk->process->arena;
	struct python *python = ARENA_NEW(arena, struct python);

	*python = (struct python){
		.process = walk->process,
		.evaluations = arena_copy(arena, walk->evaluations.items, walk->evaluations.count,
					  sizeof(struct evaluation)),
		.evaluation_count = walk->evaluations.count,
		.sources = arena_copy(arena, walk->sources.items, walk->sources.count,
				      sizeof(*walk->sources.items)),
		.stack_pointers = ARENA_ARRAY(arena, struct range, count),
	};
	for (size_t i = 0; i < count; i++)
		python->stack_pointers[i].start = vec_last(&stacks[i].frames)->sp;
	RANGE_SORT(python->evaluations, python->evaluation_count);
	RANGE_SORT(python->stack_pointers, count);
	return python;
}

struct python *python_find(struct process *process, const struct stack *stacks, size_t count)
{
	struct walk walk = { .process = process };

	vec_for_each(module, &process->modules) {
		if (python_layout_find(process, module, &walk.layout))
			read_runtime(&walk);
	}

	struct python *python = walk.evaluations.count ? keep(&walk, stacks, count) : NULL;

	map_deinit(&walk.visited);
	vec_deinit(&walk.evaluations);
	vec_deinit(&walk.sources);
	return python;
}

// The memory between a frame and its caller. Where the stack was switched, none lies between.
static struct range frame_extent(const struct python *python, const struct frame *frame)
{
	const struct frame *caller = frame + 1;
	const struct core_segment *segment = core_segment_at(python->process->core, caller->sp - 1);

	if (frame->is_trampoline || !segment)
		return (struct range){ 0 };
	return (struct range){ MAX(frame->sp, segment->range.start), caller->sp };
}

// The stack above the last frame that was found. Stacks without guard pages share a segment.
static struct range lost_extent(const struct python *python, const struct frame *last)
{
	const struct core *core = python->process->core;
	const struct core_segment *segment = core_segment_at(core, last->sp);
	size_t next = RANGE_RANK(python->stack_pointers, core->threads.count, last->sp);

	if (!segment)
		return (struct range){ 0 };

	uint64_t end = next < core->threads.count ? python->stack_pointers[next].start : UINT64_MAX;

	return (struct range){ last->sp, MIN(end, segment->range.end) };
}

typedef VEC(struct python_frame) python_frame_list;

static void add_frames_within(struct python *python, struct range extent, size_t native_index,
			      python_frame_list *frames)
{
	size_t count = python->evaluation_count;

	for (size_t i = RANGE_RANK(python->evaluations, count, extent.start - 1); i < count; i++) {
		struct evaluation *evaluation = &python->evaluations[i];

		// Stacks overlap only in a damaged core.
		if (evaluation->record.start >= extent.end || evaluation->is_placed)
			return;
		evaluation->is_placed = true;
		for (size_t k = 0; k < evaluation->count; k++)
			vec_push(frames,
				 (struct python_frame){ native_index,
							*python->sources[evaluation->first + k] });
	}
}

const struct python_frame *python_frames(struct python *python, const struct stack *stack,
					 size_t *ret_count)
{
	CLEANUP(vec_cleanup) python_frame_list frames = { 0 };
	const struct frame *native = stack->frames.items;
	size_t last = stack->frames.count - 1;

	for (size_t i = 0; i < last; i++)
		add_frames_within(python, frame_extent(python, &native[i]),
				  i + native[i + 1].follows_gap, &frames);
	if (stack->stop_reason != STOP_OUTERMOST)
		add_frames_within(python, lost_extent(python, &native[last]), last + 1, &frames);
	*ret_count = frames.count;
	return arena_copy(&python->process->arena, frames.items, frames.count,
			  sizeof(*frames.items));
}
