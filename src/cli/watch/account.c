#include "cli/watch/account.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sys/stat.h>

#define DEDICATED_USER "corewalk"
#define CACHE_ROOT "/var/cache/corewalk"

// The ranges of systemd's UIDS-GIDS.md. Dynamic users, which are reused, reach up to nobody.
#define FIRST_ORDINARY_UID 1000
#define FIRST_DYNAMIC_UID 61184
#define NOBODY 65534

bool account_find_dedicated(struct identity *ret, struct error *error)
{
	const struct passwd *user = getpwnam(DEDICATED_USER);

	if (!user || user->pw_uid == 0)
		return error_set(error, "there is no unprivileged user " DEDICATED_USER
					"; run systemd-sysusers to make it");
	*ret = (struct identity){ .uid = user->pw_uid, .gid = user->pw_gid };
	return true;
}

static bool is_ordinary(uid_t uid)
{
	return uid >= FIRST_ORDINARY_UID && (uid < FIRST_DYNAMIC_UID || uid > NOBODY);
}

// The groups are those of a login, because an entry's word for them could be forged.
static struct identity identity_of(uid_t uid, const struct passwd *user, struct arena *arena)
{
	if (!user)
		return (struct identity){ .uid = uid, .gid = NOBODY };

	gid_t gid = user->pw_gid;
	gid_t *groups = ARENA_ARRAY(arena, gid_t, NGROUPS_MAX);
	int count = NGROUPS_MAX;

	if (getgrouplist(user->pw_name, gid, groups, &count) < 0)
		count = 0;
	return (struct identity){ uid, gid, groups, (size_t)count };
}

// Only root can change what is in CACHE_ROOT, and root never goes inside a cache.
static bool make_cache(const char *folder, const struct identity *owner)
{
	if (mkdir(CACHE_ROOT, 0711) == 0)
		chmod(CACHE_ROOT, 0711); // which the umask took
	mkdir(folder, 0700);
	return lchown(folder, owner->uid, owner->gid) == 0;
}

struct account account_choose(uid_t uid, bool core_is_users_own, const struct identity *dedicated,
			      struct arena *arena)
{
	const struct passwd *user = getpwuid(uid);
	bool as_user = core_is_users_own && is_ordinary(uid);
	struct identity crashed_user = identity_of(uid, user, arena);
	struct identity identity = as_user ? crashed_user : *dedicated;
	// Build-ids can be copied, so even the dedicated user has a cache for each user's crashes.
	const char *folder =
		arena_printf(arena, CACHE_ROOT "/%u%s", uid, as_user ? "" : "." DEDICATED_USER);

	// Anyone who may run containers has thousands of nameless uids to fill the disk with.
	if (!user || !make_cache(folder, &identity))
		folder = NULL;
	return (struct account){ identity, crashed_user, !as_user, folder };
}
