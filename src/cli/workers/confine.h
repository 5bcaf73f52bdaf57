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

struct confinement {
	const struct identity *identity; // or NULL to stay the same user
	const char *writable_folder;	 // or NULL
	uint64_t memory;		 // bytes
};

// Cannot be undone, and must come before any thread. Landlock and seccomp are left out where the
// kernel lacks them. Root without an identity can still read every file.
bool confine(const struct confinement *confinement, struct error *error);

bool identity_assume(const struct identity *identity, struct error *error);

// Raises the soft limit to the hard one.
void allow_more_descriptors(void);

// Whether this build has a sanitizer, which needs standard error, ptrace and vast mappings.
bool is_sanitized(void);
