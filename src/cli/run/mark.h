// A random variable that every descendant inherits, so that its core shows whose it is.
#pragma once

#include "core/core.h"

struct mark {
	char text[33];
};

// Adds a new one to this process's environment.
void mark_set(struct mark *ret);

bool mark_is_in(const struct mark *mark, struct core *core);
