// The core of an entry, wherever systemd-coredump stored it. Nothing here reads it.
#pragma once

#include "cli/watch/entry.h"

#define SYSTEMD_CORE_FOLDER "/var/lib/systemd/coredump"

struct dump {
	int fd; // -1 if there is no core
	const char *path;
	bool is_users_own; // the user who crashed is allowed to read it
};

// Opens the entry's file if it is root's, regular, and directly in `folder`. The caller closes it.
bool dump_open_file(const struct entry *entry, const char *folder, struct dump *ret,
		    struct error *error);

// Copies a core that the entry itself holds to an unnamed file. The caller closes it.
bool dump_copy_field(const struct entry *entry, struct bytes core, struct dump *ret,
		     struct error *error);
