// What the analysis asks of the program around it. The analysis is confined: it cannot print, use
// the network or create files outside its cache. Any thread may call these.
#pragma once

#include "base/util.h"

enum download_kind {
	DOWNLOAD_BINARY,
	DOWNLOAD_DEBUGINFO,
};

// Each callback may be NULL, so call the functions below. A zeroed struct offers nothing.
struct host {
	void *context;
	int (*download)(void *context, enum download_kind kind, struct bytes build_id);
	int (*open_scratch)(void *context);
	int (*open_private)(void *context, const char *path);
	void (*progress)(void *context, const char *activity, uint64_t done, uint64_t total);
	bool (*enter_debuginfo)(void *context, const char *path);
	void (*leave_debuginfo)(void *context, const char *path);
};

// Asks debuginfod. Returns a descriptor that the caller closes, or a negative errno: -ENOSYS if
// no server is configured, -ENOENT if none has the file.
int host_download(const struct host *host, enum download_kind kind, struct bytes build_id);

// An empty, unlinked file that the caller closes, or a negative errno.
int host_open_scratch(const struct host *host);

// For a file that the analysis may not open: a descriptor that the caller closes, if the host lends
// it that file, or a negative errno.
int host_open_private(const struct host *host, const char *path);

// Says what long work is under way; `total` is 0 if unknown. Cheap enough to call for each MiB.
void host_progress(const struct host *host, const char *activity, uint64_t done, uint64_t total);

// Bracket all reading of a file's DWARF, which can hang or crash libdw. If the process dies in
// between, the core is analysed again and entering that file returns false: do without it.
bool host_enter_debuginfo(const struct host *host, const char *path);
void host_leave_debuginfo(const struct host *host, const char *path);
