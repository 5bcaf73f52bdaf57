#include "cli/message.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "output/output.h"

PRINTF_LIKE(1, 0) static void print(const char *format, va_list arguments, const char *suffix)
{
	struct arena arena = { 0 };
	AUTO_FREE char *safe = output_safe_text(arena_vprintf(&arena, format, arguments));

	fprintf(stderr, "corewalk: %s%s\n", safe, suffix);
	arena_deinit(&arena);
}

void message(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print(format, arguments, "");
	va_end(arguments);
}

int usage_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print(format, arguments, " (see corewalk --help)");
	va_end(arguments);
	return STATUS_USAGE;
}

static void change_mask(int how, int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	sigprocmask(how, &set, NULL);
}

void hold_write_signals(void)
{
	change_mask(SIG_BLOCK, SIGPIPE);
	change_mask(SIG_BLOCK, SIGXFSZ);
}

void end_if_pipe_closed(void)
{
	change_mask(SIG_UNBLOCK, SIGPIPE);
}

bool flush_output(void)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return true;
	end_if_pipe_closed();
	message("cannot write to standard output: %s", strerror(errno));
	return false;
}
