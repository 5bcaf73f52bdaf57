// corewalk run
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "cli/commands.h"
#include "cli/folders.h"
#include "cli/message.h"
#include "cli/run/core_search.h"
#include "cli/run/launch.h"
#include "cli/triage.h"

#define LIMIT_MARK_SEARCH (1 * GIB) // of a stranger's core; ours has it in the first pages read

// As a shell has them.
#define STATUS_CANNOT_EXECUTE 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNAL_BASE 128

struct run {
	struct triage triage;
	struct core_setup setup;
	struct core_search search;
	struct descendants descendants;
	struct ending ending;
	char mark[33];
	size_t submitted, reported;
	bool is_near; // the cores being read lie below the working folder
};

// Every descendant inherits this variable, so its core shows whose it is. The mark is in the name,
// for runs within runs, and again in the value, so that one copy lies within a page.
static void set_mark(struct run *run)
{
	uint64_t random[2];
	char name[64];

	arc4random_buf(random, sizeof(random));
	snprintf(run->mark, sizeof(run->mark), "%016" PRIX64 "%016" PRIX64, random[0], random[1]);
	snprintf(name, sizeof(name), "COREWALK_RUN_%s", run->mark);
	setenv(name, run->mark, true);
}

// From the top, where the stack is. Servers that retitle themselves move it to the heap.
static bool holds_mark(struct core *core, const char *mark)
{
	uint64_t budget = LIMIT_MARK_SEARCH;

	for (size_t i = core->segments.count; i-- > 0;) {
		const struct core_segment *segment = &core->segments.items[i];

		for (uint64_t done = 0; done < segment->dumped && budget;) {
			struct bytes view = bytes_slice(
				core_view(core, segment->range.start + done), 0, budget);

			if (!view.size)
				break;
			if (memmem(view.data, view.size, mark, strlen(mark)))
				return true;
			done += view.size;
			budget -= view.size;
		}
	}
	return false;
}

static bool is_ours(void *context, struct core *core)
{
	const struct run *run = context;

	return descendants_include(&run->descendants, core->pid) ||
	       descendants_include(&run->descendants, core->parent_pid) ||
	       holds_mark(core, run->mark);
}

static void on_outcome(void *context, const struct outcome *outcome)
{
	struct run *run = context;
	struct casualty *casualty = descendants_casualty(&run->descendants, outcome->digest.pid);

	if (outcome->kind != OUTCOME_PASSED_OVER) {
		run->reported++;
		if (casualty)
			casualty->is_reported = true;
	} else if (outcome->digest.pid && run->is_near && !run->descendants.is_exact) {
		progress_clear(&run->triage.progress);
		message("%s is left out: nothing shows that it comes from this command",
			outcome->path);
	}
}

static void on_dump(void *context, const struct casualty *casualty)
{
	struct run *run = context;

	core_search_expected(&run->search, casualty->folder);
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct found_core *)a)->path, ((const struct found_core *)b)->path);
}

static void analyse_found(struct run *run)
{
	struct found_core *found = run->search.found.items;
	size_t count = run->search.found.count;

	if (run->submitted == count)
		return;
	qsort(found + run->submitted, count - run->submitted, sizeof(*found), compare_paths);
	run->triage.progress.file_count = count;
	for (; run->submitted < count; run->submitted++)
		triage_add_core(&run->triage, take_fd(&found[run->submitted].fd),
				found[run->submitted].path, true);
	triage_drain(&run->triage);
}

// Whether a process is known to have dumped a core that has not been found. Cores are counted, not
// matched, since one from a pid namespace has another pid.
static bool lacks_core(struct run *run)
{
	size_t dumped = 0;

	vec_for_each(casualty, &run->descendants.casualties)
		dumped += casualty->dumped;
	return run->reported < dumped;
}

static bool may_lack_core(struct run *run)
{
	return !run->descendants.is_exact || lacks_core(run);
}

static void collect_from_folders(struct run *run)
{
	const char *const far[] = { scratch_folder(), "/tmp", "/var/tmp", "/" };

	// Here any name will do: scripts rename cores, and qemu-user writes its own.
	run->is_near = true;
	if (may_lack_core(run) || run->descendants.casualties.count)
		core_search_tree(&run->search, ".", "");
	analyse_found(run);
	run->is_near = false;
	if (run->setup.destination != CORES_IN_WORKING_FOLDER || run->setup.raised.rlim_max == 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(far) && may_lack_core(run); i++) {
		core_search_tree(&run->search, far[i], run->setup.name_prefix);
		analyse_found(run);
	}
}

static void collect_cores(struct run *run)
{
	int64_t started = now_ms();

	core_search_expected(&run->search, NULL);
	analyse_found(run);
	for (bool more = run->setup.destination == CORES_IN_SYSTEMD; more && may_lack_core(run);) {
		more = core_search_await_systemd(&run->search, started, lacks_core(run));
		analyse_found(run);
	}
	collect_from_folders(run);
}

static const char *likely_fate(const struct run *run, const struct casualty *casualty)
{
	if (!casualty->dumped)
		return "without a core: it may have lowered its limit, changed user, or been in a "
		       "folder that it cannot write";
	if (run->setup.destination == CORES_IN_SYSTEMD)
		return "and systemd-coredump stored no core that this user can read";
	return run->setup.overwrites ? "and its core was overwritten, deleted or not found"
				     : "and its core was deleted or not found";
}

// Lists them in the report, which must not pass for that of a run without crashes. Some tests
// crash on purpose, with cores turned off, so only --fail-on makes them fail the job.
static void list_lost_cores(struct run *run, bool has_obstacle)
{
	struct arena *arena = &run->descendants.arena;
	bool lacks_dumped = lacks_core(run);

	vec_for_each(casualty, &run->descendants.casualties) {
		if (casualty->is_reported || (casualty->dumped && !lacks_dumped))
			continue;

		const char *name = casualty->name;

		if (!name[0])
			name = casualty->pid == run->ending.pid ? run->triage.options->operands[0]
								: "a process";
		triage_add_failure(
			&run->triage, arena_printf(arena, "%s (pid %d)", name, casualty->pid),
			arena_printf(arena, "died of SIG%s %s",
				     sigabbrev_np(casualty->signal) ?: "NAL",
				     has_obstacle ? "without a core" : likely_fate(run, casualty)));
		run->triage.excused_failures++;
	}
}

static void explain_status(const struct run *run)
{
	int status = run->ending.status;
	int shell_signal = WIFEXITED(status) ? WEXITSTATUS(status) - STATUS_SIGNAL_BASE : 0;
	bool may_hide_crash =
		!run->descendants.is_exact && !run->descendants.casualties.count && !run->reported;

	if (WIFSIGNALED(status) && !is_crash_signal(WTERMSIG(status)))
		message("%s died of SIG%s, which leaves no core", run->triage.options->operands[0],
			sigabbrev_np(WTERMSIG(status)) ?: "RT");
	else if (may_hide_crash && is_crash_signal(shell_signal))
		message("exit status %d means that a process died of SIG%s, but without a core",
			WEXITSTATUS(status), sigabbrev_np(shell_signal));
	else if (may_hide_crash && status != 0)
		message("the command failed and left no core; if it crashed, it did so without one");
}

// `obstacle` may be NULL.
static void explain_setup(struct run *run, const struct core_obstacle *obstacle)
{
	bool is_exact = run->descendants.is_exact;

	if (obstacle && !run->reported && (run->descendants.casualties.count || !is_exact))
		message("no core can be had: %s; fix: %s", obstacle->cause, obstacle->fix);
	else if (run->setup.overwrites && (is_exact ? lacks_core(run) : run->reported > 0))
		message("a core can replace the last one in its folder; to keep all: %s",
			FIX_CORE_PATTERN);
	if (run->search.was_cut_short)
		message("not every folder could be searched for cores in time");
}

// Truncation waits until there is a report, since the file may be the command's input.
static bool can_write(const char *path)
{
	struct stat status;

	// Its reader would take the close for the end.
	if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
		return true;

	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC, 0666);

	if (fd < 0)
		message("--output %s: %s", path, strerror(errno));
	return fd >= 0;
}

// The files that the options name are checked only now, since the command may have built them.
static int report_on_cores(struct run *run, struct options *options)
{
	const char *path = options->output_path;

	hold_write_signals();
	if (!options_load_files(options))
		return STATUS_FAILED;
	if (path && !(run->triage.output.stream = fopen(path, "we"))) {
		message("--output %s: %s", path, strerror(errno));
		return STATUS_FAILED;
	}
	progress_init(&run->triage.progress);
	collect_cores(run);

	struct core_obstacle obstacle;
	bool has_obstacle = core_setup_obstacle(&run->setup, &obstacle);

	list_lost_cores(run, has_obstacle);

	int status = triage_finish(&run->triage);
	bool crashed = run->descendants.casualties.count > 0;

	explain_status(run);
	explain_setup(run, has_obstacle ? &obstacle : NULL);
	if (path && fclose(run->triage.output.stream) != 0) {
		message("--output %s: %s", path, strerror(errno));
		return STATUS_FAILED;
	}
	return crashed && options->gate == FAIL_ON_CRASH ? STATUS_GATE : status;
}

static int run_command(struct run *run, struct options *options)
{
	CLEANUP(core_guard_deinit) struct core_guard guard = { .events = -1 };

	// Process events do this job better.
	if (run->descendants.events < 0 && run->setup.overwrites &&
	    run->setup.destination == CORES_IN_WORKING_FOLDER)
		core_guard_init(&guard, &run->search);
	set_mark(run);
	if (!launch(options->operands, &run->descendants, &guard, &run->ending)) {
		int cause = errno;

		message("%s: %s", options->operands[0], strerror(cause));
		return cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
	}

	int ending = run->ending.status;
	int own = WIFEXITED(ending) ? WEXITSTATUS(ending) : STATUS_SIGNAL_BASE + WTERMSIG(ending);

	// Dying of it tells a shell to stop its script too.
	if (run->ending.was_interrupted && WIFSIGNALED(ending) && WTERMSIG(ending) == SIGINT)
		raise(SIGINT);

	int status = report_on_cores(run, options);

	return own ?: status;
}

int command_run(struct options *options)
{
	struct run run = { 0 };
	int status = STATUS_FAILED;

	if (triage_init(&run.triage, options) &&
	    (!options->output_path || can_write(options->output_path))) {
		core_setup_init(&run.setup);
		core_search_init(&run.search, &run.setup, &run.triage.progress);
		descendants_init(&run.descendants);
		run.descendants.on_dump = on_dump;
		run.triage.observe = on_outcome;
		options->settings.wants = is_ours;
		options->settings.context = run.descendants.context = &run;
		status = run_command(&run, options);
		descendants_deinit(&run.descendants);
		core_search_deinit(&run.search);
		core_setup_deinit(&run.setup);
	}
	triage_deinit(&run.triage);
	return status;
}
