// debuginfod. A worker has no network, so a process of its own downloads for it.
#pragma once

#include "cli/workers/worker.h"

// Whether the user has named a server.
bool download_is_enabled(void);

// Answers requests in a process that was just forked, until the channel closes or SIGTERM comes.
_Noreturn void download_serve(const struct worker_settings *settings, int channel,
			      struct board *board);

// A descriptor or a negative errno, as host_download() gives.
int download_request(int channel, enum download_kind kind, struct bytes build_id);
