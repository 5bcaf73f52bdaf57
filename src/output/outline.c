#include "output/outline.h"

#include <string.h>

bool same_text(const char *a, const char *b)
{
	return a == b || (a && b && strcmp(a, b) == 0);
}

const char *short_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}

const char *outline_program(const struct report *report)
{
	if (report->executable)
		return short_name(report->executable);
	return report->name ? report->name : "unknown program";
}

const char *outline_summary(const struct report *report)
{
	if (report->crash.summary)
		return report->crash.summary;
	return report->crash.signal ? report->crash.signal : "unknown cause";
}

struct package outline_package(const struct report *report)
{
	for (size_t i = 0; report->executable && i < report->module_count; i++) {
		const struct report_module *module = &report->modules[i];

		if (module->package_name && same_text(module->path, report->executable))
			return (struct package){ module->package_name, module->package_version };
	}
	if (report->system)
		return (struct package){ report->system->package_name,
					 report->system->package_version };
	return (struct package){ 0 };
}

bool outline_has_thread(const struct report *report, const struct report_thread *thread)
{
	const struct report_crash *crash = &report->crash;

	if (!crash->deadlock_count || !same_text(crash->cause, "deadlock"))
		return thread == report->threads;
	for (size_t i = 0; i < crash->deadlock_count; i++)
		if (crash->deadlock[i] == thread->tid)
			return true;
	return false;
}
