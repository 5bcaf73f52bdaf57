// Memory that a worker shares with its parent, to say what it is doing without a system call. It
// outlives the worker, so it also tells what a worker died of. The parent trusts none of it.
#pragma once

#include <limits.h>
#include <string.h>

#include "base/util.h"

#define BOARD_READING_SLOTS 16

struct board {
	_Atomic uint64_t heartbeat; // changes for as long as the work advances
	_Atomic uint64_t done, total;
	char activity[160];
	uint8_t took_job; // not bool, which the parent could not read safely
	uint8_t has_read_debuginfo;
	char reading[BOARD_READING_SLOTS][PATH_MAX]; // files whose DWARF is being read, or ""
};

static inline void board_post(struct board *board, const char *activity, uint64_t done,
			      uint64_t total)
{
	*stpncpy(board->activity, activity, sizeof(board->activity) - 1) = '\0';
	board->done = done;
	board->total = total;
	board->heartbeat++;
}
