// Takes from a process everything that reading a core does not need.
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct identity {
	uid_t uid;
	gid_t gid;
	const gid_t *groups; // supplementary
	size_t group_count;
};
