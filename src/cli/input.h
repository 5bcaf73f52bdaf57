// Opens what the user names, and copies results out.
#pragma once

#include "base/error.h"
#include "cli/progress.h"

enum input_kind {
	INPUT_OTHER,
	INPUT_MAYBE_CORE, // a core, or any compressed file
	INPUT_JSON,
};

// By the first bytes of a regular file.
enum input_kind input_sniff(int fd);

// Opens a core or stored reports; "-" is standard input. The result is a regular file, so a pipe
// is first copied to a scratch file. -1 on error.
int input_open(const char *path, struct progress *progress, struct error *error);

// Reads a whole file, which may be a pipe, of at most `limit` bytes. The caller frees `ret->data`.
bool input_read_all(int fd, uint64_t limit, struct bytes *ret, struct error *error);

// False with errno set.
bool write_fully(int fd, struct bytes rest);

// Copies a whole regular file to a descriptor.
bool copy_report(int from, int to, struct error *error);
