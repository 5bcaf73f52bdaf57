// A path, on this machine or inside the crashed system's root.
#pragma once

#include "base/arena.h"
#include "files/elf_file.h"

struct root {
	const char *path;
	int fd; // or a negative errno
};

struct place {
	const struct root *root; // NULL for this machine's
	const char *path;
};

void root_init(struct root *root, const char *path);
void root_deinit(struct root *root);

// Returns 0 if a regular file is there, else a negative errno: -ENODEV for a FIFO, a device or a
// socket. Opens nothing, since opening a device can have effects.
int place_stat(struct place place, struct stat *ret);

// Returns a descriptor of a regular file, or a negative errno as above. Never blocks.
int place_open(struct place place);

// The path as this machine names it.
const char *place_name(struct place place, struct arena *arena);

// Where an open file really lies, with links resolved.
const char *path_of_fd(int fd, struct arena *arena);

// The same, but inside `root` if it is there.
struct place place_of_file(const struct elf_file *file, const struct root *root,
			   struct arena *arena);
