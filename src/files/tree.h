// An index of the files below the folders of --search, by name and by build-id. Listing the names
// is cheap; reading every file's build-id is not, and waits until a name has not been enough.
#pragma once

#include "base/host.h"

struct tree_file {
	const char *path;
	const struct tree_file *next_with_id;
	struct tree_file *next_with_name;
	bool was_read;
	struct bytes build_id;
};

// Lists the folders. `host` must outlive the tree.
struct tree *tree_open(const char *const *folders, size_t count, const struct host *host);
void tree_close(struct tree *tree);

// The first of a chain, in the order of the folders and then of the paths; NULL if there is none.
struct tree_file *tree_files_named(struct tree *tree, const char *name);
const struct tree_file *tree_files_with_id(struct tree *tree, struct bytes build_id);

// Go's id stands in for a missing one, here and above. Empty if the file has neither.
struct bytes tree_file_build_id(struct tree *tree, struct tree_file *file);

// False if the folders hold more than can be listed.
bool tree_is_complete(const struct tree *tree);

// Whether it is so old that making it again, to see new files, would add little to the run.
bool tree_is_stale(const struct tree *tree);
