// Replaces a file so that a kill or a power cut leaves the old content or the new. A folder has one
// writer at a time. Both functions set errno when they fail.
#pragma once

#include "base/util.h"

// Writes the content to disk, under a hidden name and for its owner alone.
bool durable_stage(int folder, struct bytes content);

// Gives what was staged its name.
bool durable_commit(int folder, const char *name);
