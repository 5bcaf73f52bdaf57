#include "cli/progress.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "output/output.h"

#define FIRST_DRAW_MS 400
#define REDRAW_MS 90
#define ERASE_LINE "\r\033[K"

bool is_capable_terminal(int fd)
{
	const char *type = getenv("TERM");

	return isatty(fd) && !(type && strcmp(type, "dumb") == 0);
}

void progress_init(struct progress *progress)
{
	*progress = (struct progress){
		.enabled = is_capable_terminal(STDERR_FILENO),
		.next_draw = now_ms() + FIRST_DRAW_MS,
	};
}

void progress_show(struct progress *progress, const char *activity, uint64_t done, uint64_t total)
{
	if (!progress->enabled || now_ms() < progress->next_draw)
		return;

	char files[64] = "", share[16] = "";
	struct winsize window = { 0 };

	if (progress->file_count > 1)
		snprintf(files, sizeof(files), "%zu of %zu files: ", progress->files_done,
			 progress->file_count);
	if (total && done <= total)
		snprintf(share, sizeof(share), " %d%%",
			 (int)(100.0 * (double)done / (double)total));
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);

	// A line that wraps could not be erased.
	int room = (window.ws_col ?: 80) - 1 - (int)(strlen(files) + strlen(share));
	AUTO_FREE char *safe = output_safe_text(activity);

	fprintf(stderr, ERASE_LINE "%s%.*s%s", files, MAX(room, 0), safe, share);
	progress->visible = true;
	progress->next_draw = now_ms() + REDRAW_MS;
}

void progress_clear(struct progress *progress)
{
	if (progress->visible)
		fputs(ERASE_LINE, stderr);
	progress->visible = false;
}

void progress_clear_for(struct progress *progress, FILE *stream)
{
	if (progress->visible && isatty(fileno(stream)))
		progress_clear(progress);
}
