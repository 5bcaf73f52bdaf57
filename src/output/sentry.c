#include "output/sentry.h"

#include <inttypes.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/limits.h"
#include "output/buffer.h"
#include "output/escape.h"
#include "output/fold.h"
#include "output/json.h"

// How much of a report goes into the event. It shrinks until the event fits.
struct budget {
	size_t threads;
	size_t frames; // of each thread
	size_t items;  // of any other list
	size_t text;   // bytes of each string
};

static const struct budget full_budget = { 128, 250, 1024, 8192 };

struct event {
	const struct report *report;
	struct budget budget;
	char id[33];
};

static json_object *clipped(const struct event *event, const char *text)
{
	if (!text)
		return NULL;
	return must_allocate(
		json_object_new_string_len(text, (int)strnlen(text, event->budget.text)));
}

static void add_text(const struct event *event, json_object *object, const char *key,
		     const char *text)
{
	if (text)
		json_add(object, key, clipped(event, text));
}

static json_object *add_object(json_object *parent, const char *key)
{
	json_object *child = json_new_object();

	json_add(parent, key, child);
	return child;
}

static json_object *add_array(json_object *parent, const char *key)
{
	json_object *child = json_new_array();

	json_add(parent, key, child);
	return child;
}

static bool is_system_path(const char *path)
{
	return !path || path[0] == '[' || has_prefix(path, "/lib") || has_prefix(path, "/usr/lib");
}

static bool is_in_app(const struct report *report, const struct report_site *site)
{
	const char *path = site->module ? site->module->path : NULL;

	if (site->kind == KIND_INTERPRETED)
		return !is_system_path(site->file);
	return !is_system_path(path) || (path && same_text(path, report->executable));
}

// Sentry's frames have no place for trust, but it shows their variables.
static void add_vars(const struct event *event, json_object *object,
		     const struct report_frame *frame)
{
	size_t count = frame->variables ? MIN(frame->variables->count, event->budget.items) : 0;

	if (!count && !frame_is_guessed(frame) && !frame->follows_gap)
		return;

	json_object *vars = add_object(object, "vars");

	if (frame_is_guessed(frame))
		add_text(event, vars, "(guessed by)", trust_names.items[frame->trust]);
	if (frame->follows_gap)
		add_text(event, vars, "(gap)", "the frames that this one called are lost");
	for (size_t i = 0; i < count; i++) {
		const struct report_variable *variable = &frame->variables->items[i];

		if (variable->name && strlen(variable->name) <= event->budget.text &&
		    !json_object_object_get(vars, variable->name))
			add_text(event, vars, variable->name,
				 variable->value ? variable->value : "<optimised out>");
	}
}

static json_object *sentry_frame(const struct event *event, const struct report_frame *frame)
{
	const struct report_site *site = frame->site;
	json_object *object = json_new_object();

	add_text(event, object, "function", site->function);
	add_text(event, object, "filename", site->file ? short_name(site->file) : NULL);
	add_text(event, object, "abs_path", site->file);
	if (site->line)
		json_add(object, "lineno", json_integer(site->line));
	if (site->column)
		json_add(object, "colno", json_integer(site->column));
	if (site->kind == KIND_INTERPRETED)
		add_text(event, object, "platform", "python");
	else if (site->module)
		add_text(event, object, "package", site->module->path);
	// Given the debug files, Sentry expands each address into its whole chain of inlined calls.
	if (site->kind == KIND_PHYSICAL || (!site->function && !site->file))
		json_add(object, "instruction_addr", json_address(site->pc));
	json_add(object, "in_app", json_flag(is_in_app(event->report, site)));
	add_vars(event, object, frame);
	return object;
}

// Outermost first. A deep stack keeps both ends, and more of the inner one.
static json_object *add_stacktrace(const struct event *event, json_object *parent,
				   const struct report_thread *thread)
{
	json_object *stacktrace = add_object(parent, "stacktrace");
	json_object *frames = add_array(stacktrace, "frames");
	size_t outer = event->budget.frames / 4, inner = event->budget.frames - outer;

	for (size_t i = thread->frame_count; i-- > 0;)
		if (i < inner || thread->frame_count - i <= outer)
			json_append(frames, sentry_frame(event, &thread->frames[i]));
	return stacktrace;
}

static void add_mechanism(const struct event *event, json_object *exception)
{
	const struct report_crash *crash = &event->report->crash;
	json_object *mechanism = add_object(exception, "mechanism");

	add_text(event, mechanism, "type", "coredump");
	json_add(mechanism, "handled", json_flag(false));
	json_add(mechanism, "synthetic", json_flag(true));
	if (!crash->signal_number)
		return;

	json_object *signal = add_object(add_object(mechanism, "meta"), "signal");

	json_add(signal, "number", json_integer(crash->signal_number));
	add_text(event, signal, "name", crash->signal);
	if (crash->code)
		json_add(signal, "code", json_integer(crash->code_number));
	add_text(event, signal, "code_name", crash->code);
}

static void add_exception(const struct event *event, json_object *root)
{
	const struct report *report = event->report;
	const struct report_crash *crash = &report->crash;
	const char *type = crash->signal ? crash->signal : crash->cause;
	json_object *exception = json_new_object();

	json_append(add_array(add_object(root, "exception"), "values"), exception);
	add_text(event, exception, "type", type ? type : "unknown");
	add_text(event, exception, "value", outline_summary(report));
	add_mechanism(event, exception);
	if (!report->thread_count)
		return;
	json_add(exception, "thread_id", json_integer(report->threads->tid));
	if (!report->threads->frame_count)
		return;

	json_object *stacktrace = add_stacktrace(event, exception, report->threads);

	if (crash->register_count && event->budget.text == full_budget.text)
		json_add(stacktrace, "registers", json_registers(crash));
}

static json_object *sentry_thread(const struct event *event, const struct report_thread *thread)
{
	json_object *object = json_new_object();
	bool has_exception = thread == event->report->threads;

	json_add(object, "id", json_integer(thread->tid));
	json_add(object, "crashed", json_flag(thread->crashed));
	json_add(object, "current", json_flag(has_exception));
	if (!has_exception && thread->frame_count)
		add_stacktrace(event, object, thread);
	return object;
}

// Of too many threads, one for each different stack tells the most.
static void add_threads(const struct event *event, json_object *root)
{
	const struct report *report = event->report;
	json_object *list = add_array(add_object(root, "threads"), "values");
	CLEANUP(thread_sets_deinit) struct thread_sets sets = fold_threads(report);
	bool all_fit = report->thread_count <= event->budget.threads;
	size_t count = all_fit ? report->thread_count : MIN(sets.all.count, event->budget.threads);

	// Past the limit the event is bound to be made again, so more would only cost memory.
	for (size_t i = 0, size = 0; i < count && size < LIMIT_SENTRY_EVENT_SIZE; i++) {
		json_object *thread = sentry_thread(
			event, all_fit ? &report->threads[i] : sets.all.items[i]->threads.items[0]);

		size += strlen(
			json_object_to_json_string_ext(thread, JSON_C_TO_STRING_NOSLASHESCAPE));
		json_append(list, thread);
	}
}

// The build-id's first 16 bytes as a GUID, whose first three fields have the file's byte order.
static json_object *debug_id(const char *build_id, bool is_big_endian)
{
	static const uint8_t swapped[] = { 3, 2, 1, 0, 5, 4, 7, 6 };
	size_t size = strlen(build_id) / 2;
	char text[sizeof("00000000-0000-0000-0000-000000000000")] = { 0 }, *end = text;

	for (size_t i = 0; i < 16; i++) {
		size_t from = i < sizeof(swapped) && !is_big_endian ? swapped[i] : i;

		if (i == 4 || i == 6 || i == 8 || i == 10)
			*end++ = '-';
		end = mempcpy(end, from < size ? build_id + 2 * from : "00", 2);
	}
	return json_text(text);
}

static json_object *sentry_image(const struct event *event, const struct report_module *module)
{
	json_object *image = json_new_object();

	add_text(event, image, "type", "elf");
	add_text(event, image, "code_file", module->path ? module->path : "");
	add_text(event, image, "code_id", module->build_id);
	json_add(image, "debug_id", debug_id(module->build_id, event->report->big_endian));
	json_add(image, "image_addr", json_address(module->start));
	json_add(image, "image_size", json_integer((int64_t)(module->end - module->start)));
	return image;
}

// Those that a stack needed come first, in case not all fit.
static void add_images(const struct event *event, json_object *root)
{
	json_object *images = add_array(add_object(root, "debug_meta"), "images");

	for (int unused = 0; unused <= 1; unused++) {
		for (size_t i = 0; i < event->report->module_count; i++) {
			const struct report_module *module = &event->report->modules[i];

			if (module->build_id && (module->status == MODULE_UNUSED) == unused &&
			    json_object_array_length(images) < event->budget.items)
				json_append(images, sentry_image(event, module));
		}
	}
}

static void add_origin(const struct event *event, json_object *root)
{
	const struct report *report = event->report;
	const struct report_system *system = report->system;
	struct package package = outline_package(report);

	if (system && system->time)
		add_text(event, root, "timestamp", system->time);
	else if (report->modified)
		json_add(root, "timestamp", json_integer(report->modified));
	add_text(event, root, "server_name", system ? system->host : NULL);
	if (package.name && package.version) {
		char release[200]; // Sentry's limit

		snprintf(release, sizeof(release), "%s@%s", package.name, package.version);
		add_text(event, root, "release", release);
	}

	json_object *tags = add_object(root, "tags");

	add_text(event, tags, "program", outline_program(report));
	add_text(event, tags, "cause", report->crash.cause);
	add_text(event, tags, "architecture", report->architecture);
	add_text(event, tags, "unit", system ? system->unit : NULL);
}

static void add_extra(const struct event *event, json_object *root)
{
	const struct report *report = event->report;
	json_object *extra = add_object(root, "extra");

	add_text(event, extra, "signature", report->crash.signature);
	add_text(event, extra, "message", report->crash.message);
	add_text(event, extra, "instruction", report->crash.instruction);
	add_text(event, extra, "core", report->core_path);
	json_add(extra, "truncated", json_flag(report->truncated));
	json_add(extra, "thread_count", json_integer((int64_t)report->thread_count));
	if (report->thread_count)
		add_text(event, extra, "stop_reason",
			 stop_reason_names.items[report->threads->stop_reason]);

	json_object *warnings = add_array(extra, "warnings");

	for (size_t i = 0; i < MIN(report->warning_count, event->budget.items); i++)
		json_append(warnings, clipped(event, report->warnings[i]));
}

static json_object *sentry_event(const struct event *event)
{
	const char *fingerprint = event->report->crash.fingerprint;
	json_object *root = json_new_object();

	add_text(event, root, "event_id", event->id);
	add_text(event, root, "platform", "native");
	add_text(event, root, "level", "fatal");
	add_origin(event, root);
	if (fingerprint)
		json_append(add_array(root, "fingerprint"), clipped(event, fingerprint));
	add_exception(event, root);
	add_threads(event, root);
	add_images(event, root);
	add_extra(event, root);
	return root;
}

// From what tells one crash from another, so that Sentry drops a report that is sent twice.
static void choose_id(struct event *event)
{
	const struct report *report = event->report;
	const struct report_system none = { 0 }, *system = report->system ? report->system : &none;
	const char *texts[] = { report->crash.fingerprint, system->boot_id, system->time };
	struct buffer buffer;
	FILE *stream = buffer_open(&buffer);

	fprintf(stream, "%d %d %" PRId64, report->pid, system->pid, report->modified);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		escape_write(stream, ESCAPE_PLAIN, texts[i] ? texts[i] : "");
	for (size_t i = 0; i < report->module_count; i++)
		fprintf(stream, " %" PRIx64, report->modules[i].start);

	AUTO_FREE char *identity = buffer_close(&buffer);
	XXH128_hash_t hash = XXH3_128bits(identity, buffer.size);

	// With the version and variant bits of a random UUID.
	snprintf(event->id, sizeof(event->id), "%016" PRIx64 "%016" PRIx64,
		 (hash.high64 & ~UINT64_C(0xf000)) | 0x4000, hash.low64 >> 2 | BIT(63));
}

// The other threads go first, then the middle of the crashed one's stack.
static void shrink(struct budget *budget)
{
	if (budget->threads > 1) {
		budget->threads /= 2;
		return;
	}
	budget->frames /= 2;
	budget->items /= 2;
	budget->text /= 2;
}

// One line with no newline, which the caller frees.
static char *render_event(const struct report *report, struct event *event)
{
	*event = (struct event){ .report = report, .budget = full_budget };
	choose_id(event);
	for (;; shrink(&event->budget)) {
		char *text = json_render(&(struct json_writer){ .is_one_line = true },
					 sentry_event(event));

		if (strlen(text) < LIMIT_SENTRY_EVENT_SIZE)
			return text;
		free(text);
	}
}

void sentry_write_event(const struct output *output, const struct report *report)
{
	struct event event;
	AUTO_FREE char *text = render_event(report, &event);

	fprintf(output->stream, "%s\n", text);
}

void sentry_write_envelope(const struct output *output, const struct report *report)
{
	struct event event;
	AUTO_FREE char *text = render_event(report, &event);

	fprintf(output->stream, "{\"event_id\":\"%s\"}\n", event.id);
	fprintf(output->stream, "{\"type\":\"event\",\"length\":%zu}\n%s\n", strlen(text), text);
}
