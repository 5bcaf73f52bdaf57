// Where files are looked for.
#pragma once

#include "base/host.h"
#include "files/elf_file.h"

struct search_paths {
	const char *executable; // --exe, or NULL
	const char *sysroot;	// or NULL
	const char *const *folders;
	size_t folder_count;
};

// Both arguments must outlive the finder.
struct finder *finder_open(const struct search_paths *paths, const struct host *host);
void finder_close(struct finder *finder);

// The one way to open a path that a core, or a file that it names, supplies: inside the sysroot,
// without blocking, and only if it is a regular file. Returns a descriptor or a negative errno.
int finder_open_path(struct finder *finder, const char *path);

// The file that `from` names in .gnu_debugaltlink, if one with that build-id can be found. The
// caller closes it.
struct elf_file *finder_find_supplement(struct finder *finder, const struct elf_file *from,
					const char *link, struct bytes build_id);
