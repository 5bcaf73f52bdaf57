// The cases of causes.c that block, until another process sends a signal or takes a snapshot.
#pragma once

static void await_sleep(int pid, volatile int *tid)
{
	char text[256] = "";

	while (!strstr(text, ") S ")) {
		usleep(500);
		snprintf(text, sizeof(text), "/proc/%d/task/%d/stat", pid, *tid);
		int fd = open(text, O_RDONLY);

		sink = (int)read(fd, text, sizeof(text) - 1);
		close(fd);
	}
}

static volatile int tids[8];

// Has a child send a signal to one thread, once the main one sleeps. With no signal, says when.
static void have_sent(int number, int tid)
{
	int pid = getpid();

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	if (fork() == 0) {
		await_sleep(pid, &pid);
		dprintf(1, "sender %d\n", getpid());
		_exit(tid ? (int)syscall(SYS_tgkill, pid, tid, number) : kill(pid, number));
	}
}

CASE(idle)
{
	have_sent(atoi(option), 0);
	for (;;)
		pause();
}

static pthread_mutex_t locks[2];
static int holders;

static void announce(int index, const char *role)
{
	int tid = (int)syscall(SYS_gettid);

	dprintf(1, "%s %d\n", role, tid);
	tids[index] = tid;
}

OWN_FRAME static void take_both(int first, const char *role)
{
	pthread_mutex_lock(&locks[first]);
	__atomic_add_fetch(&holders, 1, __ATOMIC_SEQ_CST);
	while (__atomic_load_n(&holders, __ATOMIC_SEQ_CST) < 2)
		usleep(100);
	announce(first, role);
	if (first && !strcmp(option, "timed"))
		pthread_mutex_timedlock(&locks[0], &(struct timespec){ time(NULL) + 1000, 0 });
	pthread_mutex_lock(&locks[!first]);
}

OWN_FRAME static void *debit(void *unused)
{
	take_both(0, "debit");
	return unused;
}

OWN_FRAME static void *credit(void *unused)
{
	take_both(1, "credit");
	return unused;
}

OWN_FRAME static void *bystander(void *unused)
{
	announce(2, "bystander");
	pthread_mutex_lock(&locks[0]);
	return unused;
}

OWN_FRAME static void *await_condition(void *unused)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

	pthread_mutex_lock(&mutex);
	announce(3, "condition");
	pthread_cond_wait(&condition, &mutex);
	return unused;
}

OWN_FRAME static void *nap(void *unused)
{
	announce(4, "sleep");
	sleep(1000);
	return unused;
}

static pthread_t start_blocked(void *(*routine)(void *), int index)
{
	pthread_t thread = start(routine, NULL);

	await_sleep(getpid(), &tids[index]);
	return thread;
}

CASE(deadlock)
{
	pthread_mutexattr_t kind;

	pthread_mutexattr_init(&kind);
	if (!strcmp(option, "checked"))
		pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_ERRORCHECK);
	if (!strcmp(option, "recursive"))
		pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE);
	if (!strcmp(option, "robust"))
		pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&locks[0], &kind);
	pthread_mutex_init(&locks[1], &kind);

	int is_swapped = !strcmp(option, "swapped");
	pthread_t first = start(is_swapped ? credit : debit, NULL);

	start_blocked(is_swapped ? debit : credit, 1);
	await_sleep(getpid(), &tids[0]);
	start_blocked(bystander, 2);
	start_blocked(await_condition, 3);
	start_blocked(nap, 4);
	if (!strcmp(option, "fault"))
		null_write();
	have_sent(strcmp(option, "live") ? SIGABRT : 0, is_swapped ? tids[2] : 0);
	pthread_join(first, NULL);
}

static pthread_rwlock_t shelf = PTHREAD_RWLOCK_INITIALIZER;

OWN_FRAME static void *browse(void *unused)
{
	announce(0, "reader");
	pthread_rwlock_rdlock(&shelf);
	return unused;
}

CASE(join_reader)
{
	pthread_rwlock_wrlock(&shelf);
	pthread_t reader = start_blocked(browse, 0);

	have_sent(SIGABRT, 0);
	pthread_join(reader, NULL);
}

CASE(relock)
{
	pthread_mutex_lock(&locks[0]);
	have_sent(SIGABRT, 0);
	pthread_mutex_lock(&locks[0]);
}
