// Who reads a core, and with which cache.
#pragma once

#include "cli/workers/confine.h"

struct account {
	struct identity identity; // of the worker
	struct identity crashed_user;
	bool is_dedicated;	  // else the two are the same
	const char *cache_folder; // NULL for none
};

// The user `corewalk`, who reads the cores that their own users may not.
bool account_find_dedicated(struct identity *ret, struct error *error);

// For a crash of `uid`. Makes the cache if it is new. What the result points to is in `arena`.
struct account account_choose(uid_t uid, bool core_is_users_own, const struct identity *dedicated,
			      struct arena *arena);
