#include <fcntl.h>
#include <signal.h>

#include "cli/commands.h"
#include "cli/message.h"
#include "cli/watch/watch.h"

static const struct {
	const char *name;
	int (*run)(struct options *options);
} commands[] = {
	[COMMAND_REPORT] = { NULL, command_report },
	[COMMAND_TRIAGE] = { "triage", command_triage },
	[COMMAND_RUN] = { "run", command_run },
	[COMMAND_DOCTOR] = { "doctor", command_doctor },
};

// Else a file that we open would take the place of a closed stream, and be written to.
static void reserve_standard_streams(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0)
			open("/", O_PATH | O_CLOEXEC);
	}
}

int main(int argc, char **argv)
{
	enum command command = COMMAND_REPORT;
	struct options options = { 0 };
	int status;

	reserve_standard_streams();
	// If it is inherited as ignored, no child's status can be had.
	signal(SIGCHLD, SIG_DFL);
	if (argc > 1 && strcmp(argv[1], "watch") == 0)
		return watch_main(argc - 1, argv + 1);
	for (enum command i = 0; argc > 1 && i < ARRAY_SIZE(commands); i++) {
		if (commands[i].name && strcmp(argv[1], commands[i].name) == 0)
			command = i;
	}

	int skipped = command != COMMAND_REPORT;

	if (options_parse(&options, command, argc - skipped, argv + skipped, &status))
		status = commands[command].run(&options);
	options_deinit(&options);
	return status;
}
