#include "stored/read_report.h"

#include <inttypes.h>
#include <json-c/linkhash.h>
#include <string.h>

#include "base/limits.h"

void report_reader_deinit(struct report_reader *reader)
{
	report_close(reader->report);
	map_deinit(&reader->frames);
	vec_deinit(&reader->sites);
}

static const struct report_variables *parse_variables(struct report_reader *reader,
						      json_object *list)
{
	struct arena *arena = &reader->report->arena;
	size_t count = value_length(reader->json, "variables", list);
	struct report_variables *variables =
		arena_alloc(arena, 1, sizeof(*variables) + count * sizeof(variables->items[0]));

	variables->count = count;
	for (size_t i = 0; i < count; i++)
		value_record(reader->json, arena, variable_fields,
			     json_object_array_get_idx(list, i), &variables->items[i]);
	return variables;
}

static void parse_frame(struct report_reader *reader, struct bytes text, struct report_frame *frame)
{
	struct arena *arena = &reader->report->arena;
	AUTO_JSON json_object *object = json_parse(reader->json, text);
	json_object *variables = json_object_object_get(object, "variables");
	json_object *path = json_object_object_get(object, "module");
	struct report_site *site = ARENA_NEW(arena, struct report_site);

	value_record(reader->json, arena, site_fields, object, site);
	value_record(reader->json, arena, frame_fields, object, frame);
	// Zero would pass the frame off as certain.
	if (!json_object_object_get(object, "trust"))
		json_reject(reader->json, "a frame has no \"trust\"");
	if (path || json_object_object_get(object, "module_offset")) {
		// Stands in until the list of modules, which may come later, is known.
		struct report_module *module = ARENA_NEW(arena, struct report_module);

		module->path = value_text(reader->json, arena, "module", path);
		site->module = module;
	}
	site->id = reader->sites.count;
	vec_push(&reader->sites, site);
	frame->site = site;
	frame->variables = variables ? parse_variables(reader, variables) : NULL;
}

static void take_frames(struct report_reader *reader, struct report_thread *thread)
{
	CLEANUP(vec_cleanup) VEC(struct report_frame) frames = { 0 };
	struct json_reader *json = reader->json;

	for (bool more = json_enter(json, '['); more && json_next_item(json);) {
		struct bytes text = json_take_text(json);

		if (++reader->frame_count > 2 * (size_t)LIMIT_FRAMES_PER_CORE)
			json_reject(json, "too many frames");
		if (!json_reader_ok(json))
			continue;

		struct report_frame **parsed =
			(struct report_frame **)map_slot(&reader->frames, text.data, text.size);

		if (!*parsed) {
			*parsed = ARENA_NEW(&reader->frames.arena, struct report_frame);
			parse_frame(reader, text, *parsed);
		}
		vec_push(&frames, **parsed);
	}
	thread->frames = arena_copy(&reader->report->arena, frames.items, frames.count,
				    sizeof(*frames.items));
	thread->frame_count = frames.count;
}

static void take_thread(struct report_reader *reader, struct report_thread *thread)
{
	struct arena *arena = &reader->report->arena;
	struct json_reader *json = reader->json;

	for (bool more = json_enter(json, '{'); more && json_next_member(json);) {
		if (json_key_is(json, "frames")) {
			take_frames(reader, thread);
		} else if (json_key_is(json, "wait")) {
			AUTO_JSON json_object *wait = json_take(json);

			if (wait)
				value_record(json, arena, wait_fields, wait, &thread->wait);
		} else {
			take_field(json, arena, thread_fields, thread);
		}
	}
}

static void take_threads(struct report_reader *reader)
{
	CLEANUP(vec_cleanup) VEC(struct report_thread) threads = { 0 };
	struct report *report = reader->report;

	for (bool more = json_enter(reader->json, '['); more && json_next_item(reader->json);) {
		struct report_thread thread = { 0 };

		take_thread(reader, &thread);
		if (threads.count == LIMIT_THREADS)
			json_reject(reader->json, "more than %d threads", LIMIT_THREADS);
		if (json_reader_ok(reader->json))
			vec_push(&threads, thread);
	}
	report->threads =
		arena_copy(&report->arena, threads.items, threads.count, sizeof(*threads.items));
	report->thread_count = threads.count;
	reader->has_threads = true;
}

static void take_modules(struct json_reader *json, struct report *report)
{
	CLEANUP(vec_cleanup) VEC(struct report_module) modules = { 0 };

	for (bool more = json_enter(json, '['); more && json_next_item(json);) {
		struct report_module module = { 0 };

		take_record(json, &report->arena, module_fields, &module);
		if (modules.count == LIMIT_MAPPINGS)
			json_reject(json, "more than %d modules", LIMIT_MAPPINGS);
		if (json_reader_ok(json))
			vec_push(&modules, module);
	}
	report->modules =
		arena_copy(&report->arena, modules.items, modules.count, sizeof(*modules.items));
	report->module_count = modules.count;
}

static void take_deadlock(struct json_reader *json, struct report *report)
{
	CLEANUP(vec_cleanup) VEC(int) tids = { 0 };

	for (bool more = json_enter(json, '['); more && json_next_item(json);) {
		AUTO_JSON json_object *tid = json_take(json);

		vec_push(&tids, (int)value_integer(json, "deadlock", tid, INT32_MIN, INT32_MAX));
	}
	report->crash.deadlock = arena_copy(&report->arena, tids.items, tids.count, sizeof(int));
	report->crash.deadlock_count = tids.count;
}

static void take_registers(struct json_reader *json, struct report *report)
{
	CLEANUP(vec_cleanup) VEC(struct report_register) registers = { 0 };
	AUTO_JSON json_object *object = json_take(json);
	json_object_iter member;

	if (!json_object_is_type(object, json_type_object)) {
		json_reject(json, "expected an object in registers");
		return;
	}
	json_object_object_foreachC(object, member)
	{
		vec_push(&registers,
			 (struct report_register){ arena_strdup(&report->arena, member.key),
						   value_address(json, "registers", member.val) });
	}
	report->crash.registers = arena_copy(&report->arena, registers.items, registers.count,
					     sizeof(*registers.items));
	report->crash.register_count = registers.count;
}

static void take_crash(struct json_reader *json, struct report *report)
{
	struct report_crash *crash = &report->crash;

	for (bool more = json_enter(json, '{'); more && json_next_member(json);) {
		if (json_key_is(json, "recursion"))
			crash->recursion =
				take_texts(json, &report->arena, &crash->recursion_count);
		else if (json_key_is(json, "deadlock"))
			take_deadlock(json, report);
		else if (json_key_is(json, "registers"))
			take_registers(json, report);
		else
			take_field(json, &report->arena, crash_fields, crash);
	}
}

static void take_system(struct json_reader *json, struct report *report)
{
	AUTO_JSON json_object *object = json_take(json);

	if (object) {
		report->system = ARENA_NEW(&report->arena, struct report_system);
		value_record(json, &report->arena, system_fields, object, report->system);
	}
}

void report_reader_take_member(struct report_reader *reader)
{
	struct json_reader *json = reader->json;

	if (!reader->report)
		reader->report = report_open();

	struct report *report = reader->report;

	if (json_key_is(json, "schema_version")) {
		AUTO_JSON json_object *version = json_take(json);

		reader->version = value_integer(json, "schema_version", version, 1, INT64_MAX);
	} else if (json_key_is(json, "core")) {
		take_record(json, &report->arena, core_fields, report);
		reader->has_core = true;
	} else if (json_key_is(json, "process")) {
		take_record(json, &report->arena, process_fields, report);
	} else if (json_key_is(json, "crash")) {
		take_crash(json, report);
		reader->has_crash = true;
	} else if (json_key_is(json, "system")) {
		take_system(json, report);
	} else if (json_key_is(json, "threads")) {
		take_threads(reader);
	} else if (json_key_is(json, "modules")) {
		take_modules(json, report);
	} else if (json_key_is(json, "warnings")) {
		report->warnings = take_texts(json, &report->arena, &report->warning_count);
	} else {
		json_skip(json);
	}
}

bool report_reader_check_version(struct report_reader *reader)
{
	if (reader->version > SCHEMA_VERSION) {
		reader->json->has_rejected = true;
		return error_set(&reader->json->fault,
				 "its schema_version is %" PRId64
				 ", and this corewalk reads only up to %d",
				 reader->version, SCHEMA_VERSION);
	}
	if (!reader->version)
		json_reject(reader->json, "\"schema_version\" is missing");
	return reader->version != 0;
}

static bool holds_pc(const struct report_module *module, const struct report_site *site)
{
	return site->pc >= module->start && site->pc <= module->end;
}

// A site of a file that is loaded twice may keep its stand-in, which has all that a frame shows.
static void link_modules(struct report_reader *reader)
{
	CLEANUP(map_deinit) struct map by_path = { 0 };
	struct report *report = reader->report;

	for (size_t i = 0; i < report->module_count; i++) {
		struct report_module *module = &report->modules[i];

		if (module->path)
			*map_slot(&by_path, module->path, strlen(module->path)) = module;
	}
	vec_for_each(site, &reader->sites) {
		const char *path = (*site)->module ? (*site)->module->path : NULL;
		struct report_module *module = path ? map_get(&by_path, path, strlen(path)) : NULL;

		if (module && holds_pc(module, *site))
			(*site)->module = module;
	}
}

struct report *report_reader_finish(struct report_reader *reader)
{
	struct report *report = reader->report;

	if (!report_reader_check_version(reader))
		return NULL;
	if (!reader->has_core || !reader->has_crash || !reader->has_threads)
		json_reject(reader->json, "a report needs \"core\", \"crash\" and \"threads\"");
	if (!json_reader_ok(reader->json))
		return NULL;
	link_modules(reader);
	report->site_count = reader->sites.count;
	reader->report = NULL;
	return report;
}

struct report *take_report(struct json_reader *json)
{
	CLEANUP(report_reader_deinit) struct report_reader reader = { .json = json };

	for (bool more = json_enter(json, '{'); more && json_next_member(json);)
		report_reader_take_member(&reader);
	return report_reader_finish(&reader);
}
