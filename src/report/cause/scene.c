#include "report/cause/scene.h"

#include "report/signature/frame_names.h"

void scene_init(struct scene *scene, struct process *process, const struct stack *stack,
		size_t first, size_t limit)
{
	size_t end = first;

	*scene = (struct scene){ .process = process, .stack = stack, .first = first };
	for (; end < MIN(stack->frames.count, first + limit); end++) {
		const struct frame *frame = &stack->frames.items[end];

		if (frame->is_trampoline)
			break;
		if (frame->trust != TRUST_SCAN && !frame->is_tail_call)
			scene->names[end - first] = frame_symbol(process, frame);
	}
	scene->end = end;
}

const char *scene_name(const struct scene *scene, size_t index)
{
	return index < scene->end ? scene->names[index - scene->first] : NULL;
}

size_t scene_find(const struct scene *scene, const char *functions)
{
	for (size_t i = scene->first; i < scene->end; i++) {
		if (name_matches(scene_name(scene, i), functions))
			return i;
	}
	return NOWHERE;
}

size_t scene_caller(const struct scene *scene, size_t index)
{
	do
		index++;
	while (index < scene->end && scene->stack->frames.items[index].is_tail_call);
	return index;
}

struct range scene_memory(const struct scene *scene, size_t inner, size_t outer)
{
	const struct frame *frames = scene->stack->frames.items;
	size_t caller = MIN(scene_caller(scene, outer), scene->stack->frames.count - 1);

	return (struct range){ frames[inner].sp, MAX(frames[caller].sp, frames[inner].sp) };
}

struct module *scene_module(const struct scene *scene, size_t index)
{
	if (index >= scene->end)
		return NULL;
	return process_module_at(scene->process, frame_addr(&scene->stack->frames.items[index]));
}

size_t scene_abort_caller(const struct scene *scene)
{
	size_t abort = scene_find(scene, "abort");

	return abort == NOWHERE ? NOWHERE : scene_caller(scene, abort);
}
