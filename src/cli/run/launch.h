// Runs a command as if corewalk were not there: with its streams, terminal and signals.
#pragma once

#include "cli/run/core_guard.h"
#include "cli/run/descendants.h"

struct ending {
	pid_t pid;
	int status;	      // as wait() gives it
	bool was_interrupted; // corewalk itself got SIGINT
};

// Waits for the command. False, with errno set, if it could not be started.
bool launch(char *const *command, struct descendants *descendants, struct core_guard *guard,
	    struct ending *ret);
