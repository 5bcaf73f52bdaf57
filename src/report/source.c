// The source lines around the blamed frame.
#include <stdio.h>

#include "base/limits.h"
#include "report/diagnosis.h"

#define MAX_SOURCE_LINE 240

#define CONTEXT_LINES 2
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

// A script has no binary, so it must be no newer than the core.
static bool build_time(const struct report *report, struct process *process,
		       const struct report_site *site, struct timespec *ret)
{
	if (site->kind == KIND_INTERPRETED) {
		*ret = (struct timespec){ .tv_sec = report->modified + 1 };
		return true;
	}

	struct module *module =
		site->module ? &process->modules.items[site->module - report->modules] : NULL;
	struct image *image = module ? module_image(process, module) : NULL;
	const struct elf_file *binary = image ? image_binary(image) : NULL;

	if (!binary || binary->fd < 0)
		return false;
	*ret = binary->status.st_mtim;
	return true;
}

static bool is_later(struct timespec a, struct timespec b)
{
	return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static void read_lines(struct report *report, FILE *file, unsigned blamed)
{
	struct report_source source = {
		.first_line = blamed > CONTEXT_LINES ? blamed - CONTEXT_LINES : 1,
		.lines = ARENA_ARRAY(&report->arena, const char *, 2 * CONTEXT_LINES + 1),
	};
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	for (uint64_t number = 1;
	     number <= (uint64_t)blamed + CONTEXT_LINES && getline(&line, &capacity, file) >= 0;
	     number++) {
		const char *text = line;

		if (number == 1 && has_prefix(text, BYTE_ORDER_MARK))
			text += strlen(BYTE_ORDER_MARK);
		if (number >= source.first_line)
			source.lines[source.count++] = arena_strndup(
				&report->arena, text, MIN(strcspn(text, "\r\n"), MAX_SOURCE_LINE));
	}
	if (source.first_line + source.count > blamed)
		report->crash.source = source;
}

void report_add_source(struct report *report, struct process *process)
{
	const struct report_frame *blamed = report_blamed_frame(report);
	const struct report_site *site = blamed ? blamed->site : NULL;
	struct timespec built;
	struct stat status;

	if (!site || !site->file || !site->line || !build_time(report, process, site, &built))
		return;

	AUTO_CLOSE int fd = finder_open_path(image_store_finder(process->store), site->file);

	if (fd < 0 || fstat(fd, &status) < 0 || is_later(status.st_mtim, built) ||
	    (uint64_t)status.st_size > LIMIT_SOURCE_SIZE)
		return;

	FILE *file = must_allocate(fdopen(take_fd(&fd), "r"));

	read_lines(report, file, site->line);
	fclose(file);
}
