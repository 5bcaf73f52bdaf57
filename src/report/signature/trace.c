#include "report/signature/trace.h"

#include <inttypes.h>

#include "report/signature/frame_names.h"
#include "report/signature/shape.h"

// A library's file name without its version. An executable's name is left out: copies of one
// program go by many.
static const char *module_label(struct arena *arena, const struct module *module)
{
	if (module->is_executable || !module->path)
		return "";

	const char *name = basename(module->path);
	const char *version = strstr(name, ".so");

	return version ? arena_strndup(arena, name, (size_t)(version - name)) : name;
}

static void label_nameless(struct process *process, const struct frame *frame, struct label *label)
{
	const struct module *module = process_module_at(process, frame_addr(frame));
	struct arena *arena = &process->arena;
	struct shape shape;

	// Generated code lies elsewhere in each run.
	if (!module)
		return;
	label->is_nameless = true;
	if (label->is_runtime) {
		label->text = module_label(arena, module);
	} else if (shape_at(process, frame_addr(frame), frame->mode, &shape)) {
		label->text = arena_printf(arena, "%s#%08" PRIx32, module_label(arena, module),
					   shape.hash);
		label->offset = frame->pc - shape.start;
	} else {
		label->text = arena_printf(arena, "%s+0x%" PRIx64, module_label(arena, module),
					   frame->pc - module->bias);
	}
}

static void label_native(const struct labeller *labeller, const struct frame *frame,
			 struct label *label)
{
	struct process *process = labeller->process;
	const struct module *module = process_module_at(process, frame_addr(frame));
	const char *name = module_is_runtime(module) ? NULL : frame_symbol(process, frame);

	label->is_runtime = frame_is_runtime(process, labeller->libc, frame);
	if (!name) {
		label_nameless(process, frame, label);
		return;
	}
	// An optimiser folds a lambda into the library's template that calls it.
	label->text = label->is_runtime ? name_of_lambda_argument(&process->arena, name) : NULL;
	label->is_folded = label->text;
	if (label->is_folded)
		label->is_runtime = false;
	else
		label->text = name_normalize(&process->arena, name);
}

static void label_inlined(const struct labeller *labeller, const struct report_site *site,
			  const struct frame *frame, struct label *label)
{
	label->is_runtime = inlined_is_runtime(labeller->process, labeller->libc, frame,
					       site->function, site->file);
	label->text = name_normalize(&labeller->process->arena, site->function);
}

static const struct label *label_of(struct labeller *labeller, const struct report_site *site,
				    const struct frame *frame)
{
	struct arena *arena = &labeller->process->arena;
	void **slot = map_slot_number(&labeller->labels, site->id);

	if (*slot)
		return *slot;

	struct label *label = *slot = ARENA_NEW(arena, struct label);

	if (site->kind == KIND_PHYSICAL || site->kind == KIND_TAIL_CALL)
		label_native(labeller, frame, label);
	else if (site->function && site->kind == KIND_INLINE)
		label_inlined(labeller, site, frame, label);
	else if (site->function)
		label->text = arena_printf(arena, "%s:%s", site->file ? basename(site->file) : "",
					   site->function);
	if (labeller->skips_interpreter && site->kind != KIND_INTERPRETED)
		label->is_runtime |= module_is_interpreter(
			process_module_at(labeller->process, frame_addr(frame)));
	return label;
}

// The outermost call inlined at `frame` that is not the library's, if debuginfo shows one.
static struct report_frame *folded_lambda(const struct report_thread *thread,
					  struct report_frame *frame)
{
	for (struct report_frame *inner = frame;
	     inner > thread->frames && inner[-1].site->kind == KIND_INLINE; inner--) {
		if (!name_matches(inner[-1].site->function, "std::* __*"))
			return inner - 1;
	}
	return frame;
}

bool trace_next(struct trace *trace, struct step *ret)
{
	const struct stack *stack = trace->stack;

	while (trace->next_report_frame < trace->thread->frame_count &&
	       trace->next_frame < stack->frames.count) {
		struct report_frame *shown = &trace->thread->frames[trace->next_report_frame++];
		size_t index = trace->next_frame;
		const struct frame *frame = &stack->frames.items[index];
		enum frame_kind kind = shown->site->kind;

		if (kind == KIND_PHYSICAL || kind == KIND_TAIL_CALL)
			trace->next_frame++;
		if (index < trace->first_frame || frame->trust == TRUST_SCAN ||
		    frame->is_trampoline)
			continue;
		if (!trace->is_of_source && (kind == KIND_INLINE || frame->is_tail_call))
			continue;
		// The entry point, whether or not it has a name.
		if (index > 0 && index + 1 == stack->frames.count &&
		    stack->stop_reason == STOP_OUTERMOST && kind == KIND_PHYSICAL &&
		    !shown->site->function)
			continue;
		*ret = (struct step){ shown, label_of(trace->labeller, shown->site, frame) };
		if (ret->label->is_folded)
			ret->frame = folded_lambda(trace->thread, shown);
		if (ret->label->text)
			return true;
	}
	return false;
}
