// Goes through the journal's core-dump entries in order, and remembers how far it has come.
#pragma once

#include "cli/watch/record.h"

// `cursors` is a folder, with a file for each boot. Returns only if it cannot start; any later
// failure is logged, and the entry is tried again.
void follow_journal(const struct recorder *recorder, int cursors, struct error *error);
