// The frames that a thread died in, up to the next signal frame. Indexes are those of the stack.
#pragma once

#include "unwind/unwind.h"

// From a failed check to the signal, through the runtime and any hook of the program's.
#define MAX_DYING_FRAMES 64

#define NOWHERE SIZE_MAX

struct scene {
	struct process *process;
	const struct stack *stack;
	size_t first, end;
	const char *names[MAX_DYING_FRAMES]; // from `first` on
};

// At most `limit` frames, which is at most MAX_DYING_FRAMES.
void scene_init(struct scene *scene, struct process *process, const struct stack *stack,
		size_t first, size_t limit);

// NULL if the frame has none, is not to be relied on, or lies beyond the scene.
const char *scene_name(const struct scene *scene, size_t index);
struct module *scene_module(const struct scene *scene, size_t index);

// The innermost frame whose name matches one of the patterns, or NOWHERE.
size_t scene_find(const struct scene *scene, const char *functions);

// The next frame that has a stack frame of its own; `end` or beyond if none.
size_t scene_caller(const struct scene *scene, size_t index);

// The frame that called abort(); `end` or beyond if that is not known.
size_t scene_abort_caller(const struct scene *scene);

// The stack that the frames from `inner` to `outer` use.
struct range scene_memory(const struct scene *scene, size_t inner, size_t outer);
