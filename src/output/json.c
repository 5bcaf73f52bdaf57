#include "output/json.h"

// The text of a site's ordinary frames, which differ only in their trust.
struct rendered_site {
	char *by_trust[TRUST_SCAN + 1];
};

static json_object *json_frame(const struct report_frame *frame)
{
	const struct report_site *site = frame->site;
	json_object *object = json_record(site_fields, site);

	json_add(object, "module", json_text(site->module ? site->module->path : NULL));
	json_add_fields(object, frame_fields, frame);
	return object;
}

static json_object *json_variables(const struct report_variables *variables)
{
	json_object *list = json_new_array();

	for (size_t i = 0; i < variables->count; i++)
		json_append(list, json_record(variable_fields, &variables->items[i]));
	return list;
}

static void put_frame(struct json_writer *writer, const struct report_frame *frame,
		      struct rendered_site *rendered)
{
	AUTO_FREE char *own = NULL;
	bool is_ordinary = !frame->is_blamed && !frame->follows_gap && !frame->omitted_before;
	char **text = is_ordinary ? &rendered[frame->site->id].by_trust[frame->trust] : &own;

	if (!*text)
		*text = json_render(writer, json_frame(frame));
	if (frame->variables)
		json_put_extended(writer, *text, "variables", json_variables(frame->variables));
	else
		json_put_rendered(writer, *text);
}

static void put_thread(struct json_writer *writer, const struct report_thread *thread,
		       struct rendered_site *rendered)
{
	json_open(writer, NULL, '{');
	json_put_members(writer, json_record(thread_fields, thread));
	json_put(writer, "wait",
		 thread->wait.kind ? json_record(wait_fields, &thread->wait) : NULL);
	json_open(writer, "frames", '[');
	for (size_t i = 0; i < thread->frame_count; i++)
		put_frame(writer, &thread->frames[i], rendered);
	json_close(writer, ']');
	json_close(writer, '}');
}

static void put_threads(struct json_writer *writer, const struct report *report)
{
	AUTO_FREE struct rendered_site *rendered =
		NEW_ARRAY(struct rendered_site, report->site_count);

	json_open(writer, "threads", '[');
	for (size_t i = 0; i < report->thread_count && !ferror(writer->stream); i++)
		put_thread(writer, &report->threads[i], rendered);
	json_close(writer, ']');
	for (size_t i = 0; i < report->site_count; i++)
		for (size_t trust = 0; trust < ARRAY_SIZE(rendered->by_trust); trust++)
			free(rendered[i].by_trust[trust]);
}

static void put_texts(struct json_writer *writer, const char *key, const char *const *texts,
		      size_t count)
{
	json_open(writer, key, '[');
	for (size_t i = 0; i < count; i++)
		json_put(writer, NULL, json_text(texts[i]));
	json_close(writer, ']');
}

json_object *json_registers(const struct report_crash *crash)
{
	json_object *object = json_new_object();

	for (size_t i = 0; i < crash->register_count; i++)
		json_add(object, crash->registers[i].name, json_address(crash->registers[i].value));
	return object;
}

static void put_crash(struct json_writer *writer, const struct report_crash *crash)
{
	json_open(writer, "crash", '{');
	json_put_members(writer, json_record(crash_fields, crash));
	put_texts(writer, "recursion", crash->recursion, crash->recursion_count);
	json_open(writer, "deadlock", '[');
	for (size_t i = 0; i < crash->deadlock_count; i++)
		json_put(writer, NULL, json_integer(crash->deadlock[i]));
	json_close(writer, ']');
	json_put(writer, "registers", json_registers(crash));
	json_close(writer, '}');
}

static void put_report(struct json_writer *writer, const char *key, const struct report *report)
{
	json_open(writer, key, '{');
	json_put(writer, "schema_version", json_integer(SCHEMA_VERSION));
	json_put(writer, "core", json_record(core_fields, report));
	json_put(writer, "process", json_record(process_fields, report));
	put_crash(writer, &report->crash);
	json_put(writer, "system",
		 report->system ? json_record(system_fields, report->system) : NULL);
	put_threads(writer, report);
	json_open(writer, "modules", '[');
	for (size_t i = 0; i < report->module_count; i++)
		json_put(writer, NULL, json_record(module_fields, &report->modules[i]));
	json_close(writer, ']');
	put_texts(writer, "warnings", report->warnings, report->warning_count);
	json_close(writer, '}');
}

void json_write_report(const struct output *output, const struct report *report)
{
	struct json_writer writer = {
		.stream = output->stream,
		.is_one_line = output->format == FORMAT_NDJSON,
	};

	put_report(&writer, NULL, report);
}

static void put_group(struct json_writer *writer, const struct group *group)
{
	const struct report_crash *crash = &group->example->crash;

	json_open(writer, NULL, '{');
	json_put(writer, "fingerprint", json_text(group->fingerprint));
	json_put(writer, "source_fingerprint", json_text(crash->source_fingerprint));
	json_put(writer, "signature", json_text(crash->signature));
	json_put(writer, "signature_version",
		 crash->signature_version ? json_integer(crash->signature_version) : NULL);
	json_put(writer, "count", json_integer((int64_t)group->count));
	json_put(writer, "new", json_flag(group->is_new));
	put_texts(writer, "cores", group->cores.items, group->cores.count);
	put_report(writer, "example", group->example);
	json_close(writer, '}');
}

void json_write_groups(const struct output *output, const struct groups *groups)
{
	struct json_writer writer = { .stream = output->stream };

	json_open(&writer, NULL, '{');
	json_put(&writer, "schema_version", json_integer(SCHEMA_VERSION));
	json_open(&writer, "groups", '[');
	for (size_t i = 0; i < groups->all.count; i++)
		put_group(&writer, groups->all.items[i]);
	json_close(&writer, ']');
	json_open(&writer, "errors", '[');
	for (size_t i = 0; i < groups->failures.count; i++)
		json_put(&writer, NULL, json_record(failure_fields, &groups->failures.items[i]));
	json_close(&writer, ']');
	json_close(&writer, '}');
}
