// Sleeps until the journal changes. sd_journal_wait() would keep every journal file mapped, which
// makes an idle process as large as the host has files.
#pragma once

#include "base/util.h"

// Notices each change from now on. Returns a descriptor that the caller closes, or -1.
int wakeup_open(void);

// Returns after a change, and now and then without one. `fd` may be -1.
void wakeup_wait(int fd);
