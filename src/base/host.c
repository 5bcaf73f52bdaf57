#include "base/host.h"

#include <errno.h>

int host_download(const struct host *host, enum download_kind kind, struct bytes build_id)
{
	return host->download ? host->download(host->context, kind, build_id) : -ENOSYS;
}

int host_open_scratch(const struct host *host)
{
	return host->open_scratch ? host->open_scratch(host->context) : -ENOSYS;
}

int host_open_private(const struct host *host, const char *path)
{
	return host->open_private ? host->open_private(host->context, path) : -EACCES;
}

void host_progress(const struct host *host, const char *activity, uint64_t done, uint64_t total)
{
	if (host->progress)
		host->progress(host->context, activity, done, total);
}

bool host_enter_debuginfo(const struct host *host, const char *path)
{
	return !host->enter_debuginfo || host->enter_debuginfo(host->context, path);
}

void host_leave_debuginfo(const struct host *host, const char *path)
{
	if (host->leave_debuginfo)
		host->leave_debuginfo(host->context, path);
}
