// Messages with descriptors between corewalk and the processes that it forks.
#pragma once

#include <sys/types.h>

#include "base/util.h"

#define CHANNEL_MAX_FDS 2

// Like fork(), with a channel between the two. The child keeps no other descriptor above 2.
pid_t channel_fork(int *ret_channel);

// The descriptors stay the caller's.
bool channel_send(int channel, const void *message, size_t size, const int *fds, size_t fd_count);

// False unless a message of exactly that size came. Descriptors that did not come are -1, and any
// beyond `fd_count` are closed.
bool channel_receive(int channel, void *message, size_t size, int *fds, size_t fd_count);

// Answers a request for a descriptor with it, or with a negative errno. Closes it.
void channel_answer(int channel, int fd);

// Sends a request for a descriptor, and returns the answer.
int channel_ask(int channel, const void *request, size_t size);
