#include "cli/watch/queue.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <sysexits.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/map.h"
#include "cli/message.h"

// Times that an entry may kill its recorder. Then its core is left out, and then the entry.
#define MAX_DEATHS 3
#define MAX_RETRY_SECONDS 30U

struct task {
	struct journal_place entry; // owns its cursor
	char *done_through;	    // the last of the finished entries right after it, or NULL
	uid_t uid;
	pid_t recorder; // 0 while it waits
	unsigned deaths, retry_seconds;
	double not_before;
};

static sigset_t child_signal(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	return set;
}

static void postpone(struct task *task)
{
	task->retry_seconds = MIN(2 * task->retry_seconds + 1, MAX_RETRY_SECONDS);
	task->not_before = clock_seconds() + task->retry_seconds;
}

// With a process for each entry, a worker inherits no memory of another user's crash, and the idle
// service stays small.
static void start(const struct queue *queue, struct task *task)
{
	sigset_t ended = child_signal();
	pid_t parent = getpid();

	sigprocmask(SIG_BLOCK, &ended, NULL); // so that it stays pending for queue_work()
	task->recorder = fork();
	if (task->recorder == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);

		bool done = getppid() == parent &&
			    queue->record(queue->context, &task->entry, task->deaths < MAX_DEATHS);

		_exit(done ? EX_OK : EX_TEMPFAIL);
	}
	if (task->recorder < 0) {
		message("cannot run a process: %m");
		task->recorder = 0;
		postpone(task);
	}
}

static void start_next_of_each_user(struct queue *queue)
{
	CLEANUP(map_deinit) struct map first_of_user = { 0 };
	double now = clock_seconds();
	size_t running = 0;

	vec_for_each(task, &queue->tasks)
		running += task->recorder != 0;
	for (size_t i = 0; i < queue->tasks.count && running < LIMIT_RECORDERS; i++) {
		struct task *task = &queue->tasks.items[i];
		void **first = map_slot_number(&first_of_user, task->uid);

		if (*first)
			continue;
		*first = task;
		if (!task->recorder && task->not_before <= now) {
			start(queue, task);
			running++;
		}
	}
}

// Whether the entry needs nothing more.
static bool reap(struct task *task)
{
	int status;

	if (!task->recorder || waitpid(task->recorder, &status, WNOHANG) <= 0)
		return false;
	task->recorder = 0;
	if (WIFEXITED(status) && WEXITSTATUS(status) == EX_OK)
		return true;
	if (WIFEXITED(status) && WEXITSTATUS(status) == EX_TEMPFAIL) {
		postpone(task);
		return false;
	}
	message("the process that was recording a crash died");
	if (task->deaths++ < MAX_DEATHS)
		return false;
	message("gave up on the journal entry %s", task->entry.cursor);
	return true;
}

static struct task *previous_of_boot(const struct queue *queue, struct task *task)
{
	for (struct task *other = task; other > queue->tasks.items;) {
		if (strcmp((--other)->entry.boot_id, task->entry.boot_id) == 0)
			return other;
	}
	return NULL;
}

// The place in a boot never passes an entry that is not done.
static void finish(struct queue *queue, struct task *task)
{
	struct task *previous = previous_of_boot(queue, task);
	struct journal_place reached = task->entry;

	reached.cursor = task->done_through ?: task->entry.cursor;
	if (previous) {
		free(previous->done_through);
		previous->done_through = must_allocate(strdup(reached.cursor));
	} else {
		queue->advance(queue->context, &reached);
	}
	free(task->done_through);
	free((char *)task->entry.cursor);
	memmove(task, task + 1, (size_t)(vec_last(&queue->tasks) - task) * sizeof(*task));
	queue->tasks.count--;
}

static void work_without_waiting(struct queue *queue)
{
	for (size_t i = queue->tasks.count; i-- > 0;) {
		if (reap(&queue->tasks.items[i]))
			finish(queue, &queue->tasks.items[i]);
	}
	start_next_of_each_user(queue);
	if (!queue->tasks.count)
		vec_deinit(&queue->tasks);
}

void queue_work(struct queue *queue)
{
	sigset_t ended = child_signal();

	sigtimedwait(&ended, NULL, &(struct timespec){ .tv_sec = 1 });
	work_without_waiting(queue);
}

void queue_add(struct queue *queue, const struct journal_place *entry, uid_t uid)
{
	struct task task = { .entry = *entry, .uid = uid };

	while (queue->tasks.count == LIMIT_TASKS)
		queue_work(queue);
	task.entry.cursor = must_allocate(strdup(entry->cursor));
	vec_push(&queue->tasks, task);
	work_without_waiting(queue);
}
