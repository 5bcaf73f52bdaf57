// Goes through the journal's core-dump entries in order, and remembers how far it has come.
#pragma once

#include "cli/watch/record.h"

// `state` is the folder for the cursor. A failure is logged, and the entry is tried again later.
_Noreturn void follow_journal(const struct recorder *recorder, int state);
