#include "report/fields.h"

#include <string.h>

#include "report/groups.h"

// clang-format off
#define MEMBER(record, name) { offsetof(struct record, name), sizeof(((struct record *)0)->name) }
#define FIELD(key, record, name, kind, when) \
	{ key, MEMBER(record, name), kind, .presence = (when) }
#define WITNESSED(key, record, name, kind, when, by) \
	{ key, MEMBER(record, name), kind, when, .witness = MEMBER(record, by) }
#define ENUM(key, record, name, list) { key, MEMBER(record, name), FIELD_ENUM, .names = &(list) }
#define TEXT(key, record, name) FIELD(key, record, name, FIELD_TEXT, NULL_IF_ZERO)
// clang-format on

const struct field core_fields[] = {
	TEXT("path", report, core_path),
	TEXT("architecture", report, architecture),
	FIELD("big_endian", report, big_endian, FIELD_FLAG, PRESENT_ALWAYS),
	FIELD("truncated", report, truncated, FIELD_FLAG, PRESENT_ALWAYS),
	TEXT("writer", report, writer),
	FIELD("modified", report, modified, FIELD_INTEGER, NULL_IF_ZERO),
	{ 0 },
};

const struct field process_fields[] = {
	FIELD("pid", report, pid, FIELD_INTEGER, NULL_IF_ZERO),
	TEXT("executable", report, executable),
	TEXT("name", report, name),
	{ 0 },
};

const struct field crash_fields[] = {
	TEXT("signal", report_crash, signal),
	TEXT("code", report_crash, code),
	WITNESSED("address", report_crash, address, FIELD_ADDRESS, NULL_IF_UNWITNESSED,
		  has_address),
	TEXT("cause", report_crash, cause),
	TEXT("message", report_crash, message),
	TEXT("summary", report_crash, summary),
	TEXT("signature", report_crash, signature),
	TEXT("fingerprint", report_crash, fingerprint),
	TEXT("source_fingerprint", report_crash, source_fingerprint),
	FIELD("signature_version", report_crash, signature_version, FIELD_INTEGER, NULL_IF_ZERO),
	FIELD("signal_number", report_crash, signal_number, FIELD_INTEGER, NULL_IF_ZERO),
	WITNESSED("code_number", report_crash, code_number, FIELD_INTEGER, NULL_IF_ZERO, code),
	TEXT("access", report_crash, access),
	TEXT("base_register", report_crash, base_register),
	TEXT("instruction", report_crash, instruction),
	FIELD("sender_pid", report_crash, sender_pid, FIELD_INTEGER, NULL_IF_ZERO),
	TEXT("syscall", report_crash, syscall),
	{ 0 },
};

const struct field system_fields[] = {
	TEXT("host", report_system, host),
	TEXT("boot_id", report_system, boot_id),
	TEXT("unit", report_system, unit),
	TEXT("time", report_system, time),
	TEXT("package_name", report_system, package_name),
	TEXT("package_version", report_system, package_version),
	WITNESSED("uid", report_system, uid, FIELD_COUNT, NULL_IF_UNWITNESSED, has_uid),
	FIELD("pid", report_system, pid, FIELD_INTEGER, NULL_IF_ZERO),
	FIELD("occurrences", report_system, occurrences, FIELD_COUNT, NULL_IF_ZERO),
	{ 0 },
};

const struct field module_fields[] = {
	TEXT("path", report_module, path),
	TEXT("build_id", report_module, build_id),
	FIELD("start", report_module, start, FIELD_ADDRESS, PRESENT_ALWAYS),
	FIELD("end", report_module, end, FIELD_ADDRESS, PRESENT_ALWAYS),
	ENUM("status", report_module, status, module_status_names),
	TEXT("binary", report_module, binary),
	TEXT("debuginfo", report_module, debuginfo),
	TEXT("note", report_module, note),
	TEXT("package_name", report_module, package_name),
	TEXT("package_version", report_module, package_version),
	{ 0 },
};

const struct field thread_fields[] = {
	FIELD("tid", report_thread, tid, FIELD_INTEGER, PRESENT_ALWAYS),
	FIELD("crashed", report_thread, crashed, FIELD_FLAG, PRESENT_ALWAYS),
	ENUM("stop_reason", report_thread, stop_reason, stop_reason_names),
	FIELD("omitted_after", report_thread, omitted_after, FIELD_COUNT, PRESENT_ALWAYS),
	{ 0 },
};

const struct field wait_fields[] = {
	TEXT("kind", report_wait, kind),
	FIELD("address", report_wait, address, FIELD_ADDRESS, NULL_IF_ZERO),
	FIELD("owner_tid", report_wait, owner_tid, FIELD_INTEGER, NULL_IF_ZERO),
	{ 0 },
};

const struct field site_fields[] = {
	FIELD("pc", report_site, pc, FIELD_ADDRESS, PRESENT_ALWAYS),
	ENUM("kind", report_site, kind, frame_kind_names),
	TEXT("function", report_site, function),
	TEXT("file", report_site, file),
	FIELD("line", report_site, line, FIELD_COUNT, NULL_IF_ZERO),
	FIELD("column", report_site, column, FIELD_COUNT, NULL_IF_ZERO),
	FIELD("signal_trampoline", report_site, is_signal_trampoline, FIELD_FLAG, OMITTED_IF_ZERO),
	WITNESSED("module_offset", report_site, module_offset, FIELD_ADDRESS, NULL_IF_UNWITNESSED,
		  module),
	{ 0 },
};

const struct field frame_fields[] = {
	ENUM("trust", report_frame, trust, trust_names),
	FIELD("blamed", report_frame, is_blamed, FIELD_FLAG, OMITTED_IF_ZERO),
	FIELD("follows_gap", report_frame, follows_gap, FIELD_FLAG, OMITTED_IF_ZERO),
	FIELD("omitted_before", report_frame, omitted_before, FIELD_COUNT, OMITTED_IF_ZERO),
	{ 0 },
};

const struct field variable_fields[] = {
	TEXT("name", report_variable, name),
	TEXT("type", report_variable, type),
	TEXT("value", report_variable, value),
	FIELD("argument", report_variable, is_argument, FIELD_FLAG, PRESENT_ALWAYS),
	{ 0 },
};

const struct field failure_fields[] = {
	TEXT("path", failure, path),
	TEXT("message", failure, message),
	{ 0 },
};

union scalar {
	uint8_t byte;
	uint32_t half;
	uint64_t whole;
};

static uint64_t member_get(struct member member, const void *record)
{
	union scalar scalar;

	memcpy(&scalar, (const char *)record + member.offset, member.size);
	if (member.size == sizeof(scalar.byte))
		return scalar.byte;
	return member.size == sizeof(scalar.half) ? scalar.half : scalar.whole;
}

static void member_set(struct member member, void *record, uint64_t value)
{
	union scalar scalar = { .whole = value };

	if (member.size == sizeof(scalar.byte))
		scalar.byte = (uint8_t)value;
	if (member.size == sizeof(scalar.half))
		scalar.half = (uint32_t)value;
	memcpy((char *)record + member.offset, &scalar, member.size);
}

uint64_t field_get(const struct field *field, const void *record)
{
	uint64_t value = member_get(field->member, record);

	if (field->type == FIELD_INTEGER && field->member.size == sizeof(int32_t))
		return (uint64_t)(int32_t)value;
	return value;
}

bool field_set(const struct field *field, void *record, uint64_t value)
{
	member_set(field->member, record, value);
	if (field->witness.size == sizeof(bool))
		member_set(field->witness, record, true);
	return field_get(field, record) == value;
}

const char *field_get_text(const struct field *field, const void *record)
{
	return *(const char *const *)((const char *)record + field->member.offset);
}

void field_set_text(const struct field *field, void *record, const char *text)
{
	*(const char **)((char *)record + field->member.offset) = text;
}

bool field_is_known(const struct field *field, const void *record)
{
	if (field->presence == PRESENT_ALWAYS)
		return true;
	if (field->witness.size && member_get(field->witness, record))
		return true;
	return field->presence != NULL_IF_UNWITNESSED && member_get(field->member, record);
}
