#include "report/cause/sanitizer.h"

#include "report/cause/summary.h"
#include "report/signature/frame_names.h"
#include "runtime/messages.h"

static const char exits[] = "__sanitizer::Abort __sanitizer::Die __ubsan_handle_*";

// These keep no copy of their report, but each has a function for its finding.
static const struct finding {
	const char *functions, *sanitizer, *kind;
} findings[] = {
	{ "__tsan::ReportRace*", "ThreadSanitizer", "data race" },
	{ "__msan_warning* __msan_maybe_warning*", "MemorySanitizer",
	  "use-of-uninitialized-value" },
	{ "__lsan::HandleLeaks* __lsan::DoLeakCheck*", "LeakSanitizer", "detected memory leaks" },
};

static bool shows_sanitizer(const struct scene *scene)
{
	size_t caller = scene_abort_caller(scene);
	const struct module *module = scene_module(scene, caller);
	// A sanitizer also wraps the program's own abort(), but in a function that it exports.
	bool is_stripped_runtime = module_is_runtime(module) && strstr(module->path, "san.so") &&
				   !scene_name(scene, caller);

	return is_stripped_runtime || scene_find(scene, exits) != NOWHERE;
}

static void read_finding_from_frames(const struct scene *scene, struct verdict *verdict)
{
	struct arena *arena = &scene->process->arena;
	size_t handler = scene_find(scene, "__ubsan_handle_*");

	if (handler != NOWHERE) {
		const char *kind = scene_name(scene, handler) + strlen("__ubsan_handle_");
		const char *end = strstr(kind, "_v1") ?: strstr(kind, "_abort") ?: strchr(kind, 0);

		verdict->detail = arena_strndup(arena, kind, (size_t)(end - kind));
		verdict->message = text_join(arena, "UndefinedBehaviorSanitizer", verdict->detail);
	}
	for (size_t i = 0; i < ARRAY_SIZE(findings) && !verdict->message; i++) {
		if (scene_find(scene, findings[i].functions) == NOWHERE)
			continue;
		verdict->detail = findings[i].kind;
		verdict->message = text_join(arena, findings[i].sanitizer, verdict->detail);
	}
}

bool sanitizer_judge(const struct scene *scene, struct verdict *verdict)
{
	bool is_named = shows_sanitizer(scene);

	// In a stripped program, only its report gives a sanitizer away.
	if (!is_named && scene_name(scene, scene_abort_caller(scene)))
		return false;
	verdict->message = sanitizer_message(
		scene->process, scene_memory(scene, scene->first, scene->end - 1), is_named);
	if (!is_named && !verdict->message)
		return false;
	verdict->cause = CAUSE_SANITIZER;
	verdict->hides_machinery = !is_named;
	if (verdict->message) {
		const char *kind = strchr(verdict->message, ' ') + 1;

		kind += has_prefix(kind, "attempting ") ? strlen("attempting ") : 0;
		verdict->detail = arena_strndup(&scene->process->arena, kind, strcspn(kind, " :"));
	} else {
		read_finding_from_frames(scene, verdict);
	}
	verdict->what = verdict->message ?: "a sanitizer's report";
	// What lies before the sanitizer's last function is its own, whatever it is called.
	for (size_t i = scene->first; i < scene->end; i++) {
		if (name_matches(scene_name(scene, i), "__asan::Report* __asan_report_* __ubsan_*"))
			verdict->first_frame = i;
	}
	return true;
}

const char *sanitizer_message_of_handler(struct process *process, const struct stack *stack,
					 size_t faulted)
{
	struct scene scene;

	scene_init(&scene, process, stack, 0, MIN(faulted, MAX_DYING_FRAMES));
	if (scene.first == scene.end || !shows_sanitizer(&scene))
		return NULL;
	return sanitizer_message(process, scene_memory(&scene, 0, scene.end - 1), true);
}
