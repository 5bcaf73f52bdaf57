// Which parts of a compressed core a report is likely to read.
#include "core/reader.h"

// Segments up to this size hold headers, globals, and the small heaps of threads and runtimes.
#define SMALL_SEGMENT (2 * MIB)
// Unless those of about one size add up to this: they are then the pages of a heap, as in V8.
#define PAGED_HEAP (16 * MIB)
// No heap has pages as small as this, and CPython keeps each thread's frames in such a segment.
#define TINY_SEGMENT (32 * KIB)
// Of a module's data, with the .bss after it. Of a larger mapping, only the start is wanted.
#define MODULE_DATA (8 * MIB)
#define MAPPING_START (256 * KIB)
// Of a JIT's code, or a library's: the JVM has all mapped files dumped. Its code cache is smaller.
#define DUMPED_CODE (256 * MIB)
// A segment that goes on for longer than this above a stack pointer is a heap with coroutines.
#define DEEPEST_STACK (64 * MIB)
#define COROUTINE_STACK (256 * KIB)
// Below a stack pointer or thread pointer: the red zone, TLS, and the top of a thread's own stack
// when a signal handler runs on another.
#define BELOW_POINTER (128 * KIB)
// An overflowed stack lies at most this far above its pointer.
#define GUARD_GAP (2 * MIB)

struct wanted {
	VEC(struct range) offsets;
	uint64_t bytes_by_class[65];
};

// `from` and `size` count within the segment.
static void want(struct wanted *wanted, const struct core_segment *segment, uint64_t from,
		 uint64_t size)
{
	if (from < segment->dumped) {
		uint64_t start = segment->offset + from;

		vec_push(&wanted->offsets,
			 (struct range){ start, start + MIN(size, segment->dumped - from) });
	}
}

static void want_stack(struct wanted *wanted, const struct core *core, uint64_t pointer)
{
	const struct core_segment *segments = core->segments.items;
	size_t index = RANGE_RANK(segments, core->segments.count, pointer);
	const struct core_segment *segment = core_segment_at(core, pointer);

	if (segment && segment->dumped && segment->flags) {
		uint64_t from = pointer - segment->range.start;
		bool is_heap = segment->range.end - pointer > DEEPEST_STACK;

		from -= MIN(from, BELOW_POINTER);
		want(wanted, segment, from, is_heap ? BELOW_POINTER + COROUTINE_STACK : UINT64_MAX);
	} else if (index < core->segments.count &&
		   segments[index].range.start - pointer <= GUARD_GAP) {
		want(wanted, &segments[index], 0, DEEPEST_STACK);
	}
}

static void want_thread(struct wanted *wanted, const struct core *core,
			const struct core_thread *thread)
{
	uint64_t sp;

	if (regs_get(&thread->regs, core->arch->sp, &sp))
		want_stack(wanted, core, sp);
	if (thread->thread_pointer)
		want_stack(wanted, core, thread->thread_pointer);
}

// Sizes within a factor of two share a class.
static unsigned size_class(uint64_t size)
{
	return size <= 1 ? 0 : 64 - (unsigned)__builtin_clzll(size - 1);
}

// Stacks are left out, or a few threads would make all segments of their size look like a heap.
static void add_up_classes(struct wanted *wanted, const struct core *core)
{
	AUTO_FREE bool *is_stack = NEW_ARRAY(bool, core->segments.count);
	const struct core_segment *stack;
	uint64_t sp;

	vec_for_each(thread, &core->threads) {
		if (regs_get(&thread->regs, core->arch->sp, &sp) &&
		    (stack = core_segment_at(core, sp)))
			is_stack[stack - core->segments.items] = true;
	}
	vec_for_each(segment, &core->segments) {
		if (!is_stack[segment - core->segments.items])
			wanted->bytes_by_class[size_class(segment->dumped)] += segment->dumped;
	}
}

static bool is_heap_page(const struct wanted *wanted, const struct core_segment *segment)
{
	return segment->dumped > TINY_SEGMENT &&
	       wanted->bytes_by_class[size_class(segment->dumped)] > PAGED_HEAP;
}

static void want_segment(struct wanted *wanted, const struct core *core,
			 const struct core_segment *segment)
{
	uint64_t start = segment->range.start;

	if (segment->flags & PF_X)
		want(wanted, segment, 0, DUMPED_CODE);
	else if (segment->dumped <= SMALL_SEGMENT && !is_heap_page(wanted, segment))
		want(wanted, segment, 0, SMALL_SEGMENT);
	else if (core_mapping_at(core, start) || core_mapping_at(core, start - 1))
		want(wanted, segment, 0,
		     segment->dumped <= MODULE_DATA ? MODULE_DATA : MAPPING_START);
}

uint64_t core_unpack(struct core *core, const struct core_layout *layout)
{
	struct wanted wanted = { 0 };
	uint64_t on_main_stack;

	add_up_classes(&wanted, core);
	vec_for_each(segment, &core->segments)
		want_segment(&wanted, core, segment);
	vec_for_each(thread, &core->threads)
		want_thread(&wanted, core, thread);
	if (core_auxv(core, AT_RANDOM, &on_main_stack))
		want_stack(&wanted, core, on_main_stack);
	RANGE_SORT(wanted.offsets.items, wanted.offsets.count);

	uint64_t size = unpacked_finish(core->bytes->unpacked, layout->size, wanted.offsets.items,
					wanted.offsets.count);

	vec_deinit(&wanted.offsets);
	return size;
}
