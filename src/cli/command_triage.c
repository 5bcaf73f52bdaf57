// corewalk triage
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/input.h"
#include "cli/message.h"
#include "cli/triage.h"

struct input {
	const char *path;
	bool is_named; // by the user, rather than found in a folder
};

struct listing {
	VEC(struct input) inputs;
	struct arena arena;
	// Files of this very run, which in a folder would pass for stored reports.
	struct stat baseline, output;
};

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

// Links to files are followed; links to folders are not, since they can loop.
static bool is_candidate(const struct listing *listing, const FTSENT *entry)
{
	struct stat status = *entry->fts_statp;

	if (entry->fts_info == FTS_SL && stat(entry->fts_path, &status) < 0)
		return false;
	return S_ISREG(status.st_mode) && !is_same_file(&status, &listing->baseline) &&
	       !is_same_file(&status, &listing->output);
}

static void list_folder(struct triage *triage, struct listing *listing, char *path)
{
	FTS *tree =
		must_allocate(fts_open((char *[]){ path, NULL },
				       FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_names));

	for (const FTSENT *entry; (entry = fts_read(tree));) {
		if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS ||
		    entry->fts_info == FTS_ERR) {
			if (entry->fts_errno != ENOENT)
				triage_add_failure(triage, entry->fts_path,
						   strerror(entry->fts_errno));
		} else if (is_candidate(listing, entry)) {
			vec_push(&listing->inputs,
				 (struct input){ arena_strdup(&listing->arena, entry->fts_path),
						 false });
		}
		progress_show(&triage->progress, "listing files", 0, 0);
	}
	fts_close(tree);
}

static void list_inputs(struct triage *triage, struct listing *listing)
{
	const struct options *options = triage->options;
	struct stat status;

	if (options->baseline_path)
		stat(options->baseline_path, &listing->baseline);
	fstat(STDOUT_FILENO, &listing->output);
	for (char **path = options->operands; *path; path++) {
		if (strcmp(*path, "-") != 0 && stat(*path, &status) == 0 && S_ISDIR(status.st_mode))
			list_folder(triage, listing, *path);
		else
			vec_push(&listing->inputs, (struct input){ *path, true });
	}
}

static void add_input(struct triage *triage, const struct input *input)
{
	struct error error;
	int fd = input->is_named ? input_open(input->path, &triage->progress, &error)
				 : open(input->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd >= 0) {
		triage_add_file(triage, fd, input->path, !input->is_named);
		return;
	}
	if (input->is_named)
		triage_add_failure(triage, input->path, error.message);
	else if (errno != ENOENT)
		triage_add_failure(triage, input->path, strerror(errno));
	triage->progress.files_done++;
}

int command_triage(struct options *options)
{
	CLEANUP(triage_deinit) struct triage triage;
	struct listing listing = { 0 };

	if (!triage_init(&triage, options) || !options_load_files(options))
		return STATUS_FAILED;
	hold_write_signals();
	list_inputs(&triage, &listing);
	triage.progress.file_count = listing.inputs.count;
	for (size_t i = 0; i < listing.inputs.count && !triage.cannot_write; i++)
		add_input(&triage, &listing.inputs.items[i]);

	int status = triage_finish(&triage);

	vec_deinit(&listing.inputs);
	arena_deinit(&listing.arena);
	return status;
}
