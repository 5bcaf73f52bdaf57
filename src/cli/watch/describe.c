#include "cli/watch/describe.h"

#include <string.h>
#include <time.h>

#include "report/signature/signature.h"

static const char *format_time(struct arena *arena, uint64_t microseconds)
{
	time_t seconds = (time_t)(microseconds / 1000000);
	struct tm parts;
	char text[sizeof("2000-01-01T00:00:00Z")];

	if (!gmtime_r(&seconds, &parts) || !strftime(text, sizeof(text), "%FT%TZ", &parts))
		return NULL;
	return arena_strdup(arena, text);
}

// systemd names the package only if it could read the core itself.
static void take_package_from_core(struct report *report)
{
	for (size_t i = 0; report->executable && i < report->module_count; i++) {
		const struct report_module *module = &report->modules[i];

		if (module->path && strcmp(module->path, report->executable) == 0) {
			report->system->package_name = module->package_name;
			report->system->package_version = module->package_version;
		}
	}
}

void describe_system(struct report *report, const struct entry *entry)
{
	report->truncated |= entry->truncated;
	report->system = ARENA_NEW(&report->arena, struct report_system);
	*report->system = (struct report_system){
		.host = entry->host,
		.boot_id = entry->boot_id,
		.unit = entry->unit,
		.time = format_time(&report->arena, entry->time),
		.package_name = entry->package_name,
		.package_version = entry->package_version,
		.has_uid = true,
		.uid = entry->uid,
		.pid = entry->pid,
		.occurrences = 1,
	};
	if (!entry->package_name)
		take_package_from_core(report);
}

struct report *describe_without_core(const struct entry *entry, const char *reason)
{
	struct report *report = report_open();
	struct arena *arena = &report->arena;
	const char *program = entry->executable ? basename(entry->executable) : entry->name;
	const char *signal = entry->signal ?: "an unknown signal";
	const char *warning = arena_strdup(arena, reason);

	report->core_path = entry->core_path ?: entry->id;
	report->pid = entry->pid;
	report->executable = entry->executable;
	report->name = entry->name;
	report->crash = (struct report_crash){
		.signal_number = entry->signal_number,
		.signal = entry->signal,
		.cause = "unknown",
		.summary = arena_printf(arena, "died of %s; %s", signal, reason),
	};
	report->warnings = arena_copy(arena, &warning, 1, sizeof(warning));
	report->warning_count = 1;
	signature_set(report, arena_printf(arena, "no core | %s | %s", program ?: "?", signal));
	return report;
}
