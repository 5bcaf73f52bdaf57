#include "cli/watch/dump.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/posix_acl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/cursor.h"
#include "cli/folders.h"
#include "cli/input.h"

// systemd-coredump writes five entries of 8 bytes; the folder can pass on more.
#define MAX_ACL_SIZE 1024

static bool acl_lets_read(struct bytes acl, uid_t uid)
{
	struct cursor in = cursor_over(acl, (struct byte_format){ .big_endian = false });

	cursor_skip(&in, 4); // the version
	while (!in.failed) {
		uint16_t tag = cursor_u16(&in);
		uint16_t permissions = cursor_u16(&in);
		uint32_t id = cursor_u32(&in);

		if (!in.failed && tag == ACL_USER && id == uid)
			return permissions & ACL_READ;
	}
	return false;
}

static bool entry_says_users_own(const struct entry *entry)
{
	return entry->origin == ORIGIN_SYSTEMD && entry->dumpable == 1;
}

// The ACL is systemd-coredump's own verdict, and unlike an entry it cannot be forged.
static bool file_is_users_own(const struct entry *entry, int fd)
{
	uint8_t acl[MAX_ACL_SIZE];
	ssize_t size = fgetxattr(fd, "system.posix_acl_access", acl, sizeof(acl));

	if (size < 0)
		return errno == ENOTSUP && entry_says_users_own(entry);
	return (entry->dumpable == 1 || entry->dumpable == -1) &&
	       acl_lets_read((struct bytes){ acl, (size_t)size }, entry->uid);
}

static bool is_directly_in(const char *path, const char *folder)
{
	size_t length = strlen(folder);

	return strncmp(path, folder, length) == 0 && strrchr(path, '/') == path + length;
}

bool dump_open_file(const struct entry *entry, const char *folder, struct dump *ret,
		    struct error *error)
{
	const char *path = entry->core_path;
	struct stat status;

	if (!is_directly_in(path, folder))
		return error_set(error, "the core is not in %s", folder);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_set(error, "cannot open the core: %m");
	if (!S_ISREG(status.st_mode) || status.st_uid != 0)
		return error_set(error, "the core is not a regular file that belongs to root");
	*ret = (struct dump){ .path = path, .is_users_own = file_is_users_own(entry, fd) };
	ret->fd = take_fd(&fd);
	return true;
}

bool dump_copy_field(const struct entry *entry, struct bytes core, struct dump *ret,
		     struct error *error)
{
	AUTO_CLOSE int fd = scratch_file_open();

	if (fd < 0 || !write_fully(fd, core) || lseek(fd, 0, SEEK_SET) < 0)
		return error_set(error, "cannot copy the core out of the journal: %s",
				 strerror(fd < 0 ? -fd : errno));
	*ret = (struct dump){ .fd = take_fd(&fd),
			      .path = entry->id,
			      .is_users_own = entry_says_users_own(entry) };
	return true;
}
