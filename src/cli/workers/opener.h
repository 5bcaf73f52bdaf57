// Opens the program that crashed, for a worker that runs as another user and may not.
#pragma once

#include "cli/workers/confine.h"

// A short-lived child does it as `user`, with no capability, and accepts only an executable file
// of that user's or root's. Returns a descriptor, or -EACCES whatever went wrong.
int opener_open_program(const char *path, const struct identity *user);
