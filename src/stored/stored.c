#include "stored/stored.h"

#include <inttypes.h>
#include <limits.h>

#include "stored/read_report.h"

struct reading {
	struct json_reader json;
	const struct stored_sink *sink;
	struct baseline *baseline;
	struct error *error;
	bool is_stopped; // by the sink, which has set the error
};

// A report or a triage result; which one, only its members tell.
struct document {
	struct report_reader report;
	bool has_groups, has_errors;
	struct groups held; // failures, until the document is known to be ours
};

static void document_deinit(struct document *document)
{
	report_reader_deinit(&document->report);
	groups_deinit(&document->held);
}

bool stored_is_json(struct bytes head)
{
	// Whitespace, byte-order marks, and the zeros of UTF-16, which gets a message of its own.
	static const char lead[] = " \t\r\n\xef\xbb\xbf\xfe\xff";

	for (size_t i = 0; i < head.size; i++)
		if (!memchr(lead, head.data[i], sizeof(lead)))
			return head.data[i] == '{';
	return false;
}

// Whether the report goes on to the sink's groups. If not, it is closed.
static bool visit(struct reading *reading, struct report *report)
{
	const struct stored_sink *sink = reading->sink;

	report_limit_frames(report, sink->max_frames);
	if (sink->visit && !sink->visit(sink->context, report, reading->error))
		reading->is_stopped = reading->json.is_broken = true;
	if (sink->groups && !reading->is_stopped)
		return true;
	report_close(report);
	return false;
}

static void take_fingerprint(struct reading *reading, struct arena *arena, const char *key)
{
	AUTO_JSON json_object *value = json_take(&reading->json);
	const char *fingerprint = value_text(&reading->json, arena, key, value);

	if (fingerprint && reading->baseline)
		baseline_add(reading->baseline, fingerprint);
}

static void take_signature_version(struct json_reader *json, struct baseline *baseline)
{
	AUTO_JSON json_object *value = json_take(json);
	int version = value ? (int)value_integer(json, "signature_version", value, 0, INT_MAX) : 0;

	baseline->signature_version = MAX(baseline->signature_version, version);
}

static void take_group(struct reading *reading)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	struct json_reader *json = &reading->json;
	struct report *example = NULL;
	const char **cores = NULL;
	size_t core_count = 0;
	int64_t count = 0;
	bool has_fingerprint = false;

	for (bool more = json_enter(json, '{'); more && json_next_member(json);) {
		if (json_key_is(json, "fingerprint")) {
			take_fingerprint(reading, &arena, "fingerprint");
			has_fingerprint = true;
		} else if (json_key_is(json, "source_fingerprint")) {
			take_fingerprint(reading, &arena, "source_fingerprint");
		} else if (json_key_is(json, "signature_version") && reading->baseline) {
			take_signature_version(json, reading->baseline);
		} else if (json_key_is(json, "count")) {
			AUTO_JSON json_object *value = json_take(json);

			count = value_integer(json, "count", value, 1, INT64_MAX);
		} else if (json_key_is(json, "cores")) {
			cores = take_texts(json, &arena, &core_count);
		} else if (json_key_is(json, "example") && !example) {
			example = take_report(json);
		} else {
			json_skip(json);
		}
	}
	if (!has_fingerprint)
		json_reject(json, "a group has no \"fingerprint\"");
	// A baseline may be trimmed down to its fingerprints.
	if (!reading->baseline && (!example || !count))
		json_reject(json, "a group needs \"count\" and \"example\"");
	if (!example || !json_reader_ok(json))
		report_close(example);
	else if (visit(reading, example))
		groups_merge(reading->sink->groups, example, (uint64_t)count, cores, core_count);
}

static void take_failure(struct json_reader *json, struct groups *held)
{
	struct failure failure = { 0 };

	take_record(json, &held->arena, failure_fields, &failure);
	if (!failure.message)
		json_reject(json, "an error has no \"message\"");
	if (json_reader_ok(json))
		vec_push(&held->failures, failure);
}

static void take_members(struct reading *reading, struct document *document)
{
	struct json_reader *json = &reading->json;

	for (bool more = json_enter(json, '{'); more && json_next_member(json);) {
		if (json_key_is(json, "groups")) {
			document->has_groups = true;
			for (bool list = json_enter(json, '['); list && json_next_item(json);)
				take_group(reading);
		} else if (json_key_is(json, "errors")) {
			document->has_errors = true;
			for (bool list = json_enter(json, '['); list && json_next_item(json);)
				take_failure(json, &document->held);
		} else {
			report_reader_take_member(&document->report);
		}
	}
}

// Other tools' JSON has a "schema_version" or "errors" too, so one such member proves nothing. A
// formatter may have sorted the version to beyond where a broken file ends.
static bool is_ours(const struct document *document)
{
	const struct report_reader *report = &document->report;
	int marks = (report->version != 0) + report->has_core + report->has_crash +
		    document->has_groups + document->has_errors;

	return marks >= 2 && (report->version || report->json->is_broken);
}

static enum stored_status take_document(struct reading *reading)
{
	struct json_reader *json = &reading->json;
	struct groups *groups = reading->sink->groups;
	CLEANUP(document_deinit) struct document document = { .report.json = json };
	uint64_t line = json->line;

	take_members(reading, &document);
	if (document.report.version > SCHEMA_VERSION)
		report_reader_check_version(&document.report);
	else if (!is_ours(&document) && !json->is_broken)
		error_set(&json->fault, "line %" PRIu64 ": not a corewalk report or triage result",
			  line);
	if (!is_ours(&document))
		return STORED_FOREIGN;
	if (!json_reader_ok(json))
		return STORED_FAILED;

	if (document.has_groups) {
		vec_for_each(failure, &document.held.failures)
			if (groups)
				groups_add_failure(groups, failure->path, failure->message);
		return STORED_OK;
	}
	if (reading->baseline) {
		error_set(&json->fault, "it has no \"groups\"; a baseline is what "
					"`corewalk triage --format json` writes");
		return STORED_FAILED;
	}

	struct report *report = report_reader_finish(&document.report);

	if (report && visit(reading, report))
		groups_add_report(groups, report);
	return json_reader_ok(json) ? STORED_OK : STORED_FAILED;
}

// One bad line of a log does not cost the others. The first fault is the one that is told.
static enum stored_status take_documents(struct reading *reading)
{
	enum stored_status result = STORED_OK;
	size_t count = 0;

	while (json_next_document(&reading->json)) {
		enum stored_status status = take_document(reading);

		if (reading->is_stopped)
			return STORED_FAILED;
		if (status != STORED_OK && result == STORED_OK) {
			*reading->error = reading->json.fault;
			result = STORED_FAILED;
		}
		if (count++ == 0 && status == STORED_FOREIGN)
			return STORED_FOREIGN;
		json_recover(&reading->json);
	}
	if (count == 0)
		error_set(reading->error, "it is empty");
	return count ? result : STORED_FOREIGN;
}

static enum stored_status read_file(int fd, struct reading *reading)
{
	json_reader_init(&reading->json, (struct bytes){ 0 }, fd);

	enum stored_status status = take_documents(reading);

	if (reading->json.read_errno) {
		error_set(reading->error, "cannot read it: %s", strerror(reading->json.read_errno));
		status = STORED_FAILED;
	}
	json_reader_deinit(&reading->json);
	return status;
}

enum stored_status stored_read(int fd, const struct stored_sink *sink, struct error *error)
{
	return read_file(fd, &(struct reading){ .sink = sink, .error = error });
}

bool stored_read_baseline(int fd, struct baseline *baseline, struct error *error)
{
	struct stored_sink nowhere = { 0 };
	struct reading reading = { .sink = &nowhere, .baseline = baseline, .error = error };

	return read_file(fd, &reading) == STORED_OK;
}

struct report *stored_parse_report(struct bytes json, struct error *error)
{
	CLEANUP(json_reader_deinit) struct json_reader reader;

	json_reader_init(&reader, json, -1);

	struct report *report = take_report(&reader);

	if (!report)
		*error = reader.fault;
	return report;
}
