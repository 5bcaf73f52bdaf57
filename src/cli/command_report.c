// corewalk CORE
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/message.h"
#include "cli/workers/pool.h"
#include "stored/stored.h"

struct converter {
	struct output output;
	size_t count;
};

static bool convert_report(void *context, const struct report *report, struct error *error)
{
	struct converter *converter = context;

	if (converter->count++ && converter->output.format == FORMAT_TEXT)
		putchar('\n');
	return output_report(&converter->output, report, error);
}

static bool convert_stored(const struct options *options, int fd, struct error *error)
{
	const struct worker_settings *settings = &options->settings;
	struct converter converter = { .output = { stdout, settings->format, settings->colour } };
	struct stored_sink sink = {
		.visit = convert_report,
		.context = &converter,
		.max_frames = options->stored_max_frames,
	};

	return stored_read(fd, &sink, error) == STORED_OK &&
	       (converter.count || error_set(error, "a triage result that holds no crash"));
}

// Takes `fd`.
static bool analyse(const struct options *options, int fd, struct progress *progress,
		    struct error *error)
{
	struct pool *pool = pool_open(&options->settings, 1, progress);
	struct outcome outcome;
	bool is_direct = pool_render_into(pool, STDOUT_FILENO);

	pool_submit(pool, fd, options->core, false);
	pool_next(pool, &outcome);
	progress_clear(progress);
	*error = outcome.error;

	bool reported = outcome.kind == OUTCOME_REPORT &&
			(is_direct || copy_report(outcome.rendered, STDOUT_FILENO, error));

	outcome_deinit(&outcome);
	// A pager may be on the terminal by now.
	progress->enabled = false;
	return (pool_close(pool) || error_set(error, "a sanitizer found a fault")) && reported;
}

int command_report(struct options *options)
{
	struct progress progress;
	struct error error;

	if (!options_load_files(options))
		return STATUS_FAILED;
	hold_write_signals();
	progress_init(&progress);

	AUTO_CLOSE int fd = input_open(options->core, &progress, &error);

	progress_clear(&progress);
	if (fd >= 0 &&
	    (input_sniff(fd) == INPUT_JSON ? convert_stored(options, fd, &error)
					   : analyse(options, take_fd(&fd), &progress, &error)))
		return STATUS_OK;
	end_if_pipe_closed();
	message("%s: %s", strcmp(options->core, "-") == 0 ? "standard input" : options->core,
		error.message);
	return STATUS_FAILED;
}
