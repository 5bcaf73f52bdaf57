#include "cli/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/limits.h"
#include "cli/folders.h"
#include "core/core.h"
#include "stored/stored.h"

#define HEAD_SIZE 256
#define REPORT_WINDOW (2 * MIB)
#define CHUNK_SIZE (256 * KIB)
#define HOLE_SIZE (4 * KIB)

static enum input_kind classify(struct bytes head)
{
	if (core_sniff(head))
		return INPUT_MAYBE_CORE;
	return stored_is_json(head) ? INPUT_JSON : INPUT_OTHER;
}

enum input_kind input_sniff(int fd)
{
	uint8_t head[HEAD_SIZE];
	ssize_t size = pread(fd, head, sizeof(head), 0);

	return size > 0 ? classify((struct bytes){ head, (size_t)size }) : INPUT_OTHER;
}

// Whether a call that failed should be made again. A shell can hand over a non-blocking pipe.
static bool should_retry(int fd, short events)
{
	if (errno == EAGAIN)
		return poll(&(struct pollfd){ fd, events, 0 }, 1, -1) >= 0 || errno == EINTR;
	return errno == EINTR;
}

// Short only at the end of the input.
static ssize_t read_fully(int fd, uint8_t *buffer, size_t size)
{
	size_t filled = 0;

	while (filled < size) {
		ssize_t got = read(fd, buffer + filled, size - filled);

		if (got == 0)
			break;
		if (got < 0 && !should_retry(fd, POLLIN))
			return -1;
		filled += (size_t)MAX(got, 0);
	}
	return (ssize_t)filled;
}

bool write_fully(int fd, struct bytes rest)
{
	while (rest.size) {
		ssize_t put = write(fd, rest.data, rest.size);

		if (put < 0 && !should_retry(fd, POLLOUT))
			return false;
		rest = bytes_slice(rest, (size_t)MAX(put, 0), rest.size);
	}
	return true;
}

static bool is_zero(struct bytes bytes)
{
	return bytes.data[0] == 0 && memcmp(bytes.data, bytes.data + 1, bytes.size - 1) == 0;
}

// A pipe turns the holes that make up most of a core into zeros. This turns them back.
static bool write_sparsely(int fd, struct bytes chunk, uint64_t offset)
{
	for (size_t start = 0, end = 0; start < chunk.size; start = end += HOLE_SIZE) {
		while (end < chunk.size && !is_zero(bytes_slice(chunk, end, HOLE_SIZE)))
			end += HOLE_SIZE;
		if (end > start && (lseek(fd, (off_t)(offset + start), SEEK_SET) < 0 ||
				    !write_fully(fd, bytes_slice(chunk, start, end - start))))
			return false;
	}
	return true;
}

static bool cannot_spool(int cause, struct error *error)
{
	return error_set(error, "cannot copy it to a temporary file in %s: %s", scratch_folder(),
			 strerror(cause));
}

static bool spool(int from, int to, struct progress *progress, struct error *error)
{
	AUTO_FREE uint8_t *buffer = must_allocate(malloc(CHUNK_SIZE));
	uint64_t total = 0;

	fcntl(from, F_SETPIPE_SZ, (int)MIB);
	for (bool more = true; more;) {
		// First the head alone, then up to where chunks start on a page.
		size_t wanted = total ? CHUNK_SIZE - total % CHUNK_SIZE : HEAD_SIZE;
		size_t kept = total % CHUNK_SIZE;
		ssize_t got = read_fully(from, buffer + kept, wanted);

		if (got < 0)
			return error_set(error, "%s", strerror(errno));

		struct bytes chunk = { buffer, kept + (size_t)got };

		if (!write_sparsely(to, chunk, total - kept))
			return cannot_spool(errno, error);
		// The head is enough to say what else it is, and there may be no end to it.
		more = (size_t)got == wanted && (total || classify(chunk) != INPUT_OTHER);
		total += (size_t)got;
		if (total > LIMIT_CORE_SIZE)
			return error_set(error, "larger than the limit of %" PRIu64 " GiB",
					 LIMIT_CORE_SIZE / GIB);
		progress_show(progress, "reading from the pipe", 0, 0);
	}
	return (ftruncate(to, (off_t)total) == 0 && lseek(to, 0, SEEK_SET) == 0) ||
	       cannot_spool(errno, error);
}

int input_open(const char *path, struct progress *progress, struct error *error)
{
	AUTO_CLOSE int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
						   : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0) {
		error_set(error, "%s", strerror(errno));
		return -1;
	}
	if (S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0)
		return take_fd(&fd);
	if (S_ISDIR(status.st_mode) || isatty(fd)) {
		error_set(error, S_ISDIR(status.st_mode)
					 ? "is a folder, which corewalk triage reads"
					 : "is a terminal, not a core");
		return -1;
	}

	AUTO_CLOSE int copy = scratch_file_open();
	bool copied = copy >= 0 ? spool(fd, copy, progress, error) : cannot_spool(-copy, error);

	return copied ? take_fd(&copy) : -1;
}

bool input_read_all(int fd, uint64_t limit, struct bytes *ret, struct error *error)
{
	AUTO_FREE uint8_t *data = NULL;
	struct stat status;
	size_t size = 0;
	size_t room = fstat(fd, &status) == 0 ? (size_t)status.st_size + 1 : 1;

	for (; size <= limit && room - 1 <= limit; room = MIN(2 * room + CHUNK_SIZE, limit + 1)) {
		data = must_allocate(realloc(data, room));

		ssize_t got = read_fully(fd, data + size, room - size);

		if (got < 0)
			return error_set(error, "%s", strerror(errno));
		size += (size_t)got;
		if (size < room) {
			*ret = (struct bytes){ data, size };
			data = NULL;
			return true;
		}
	}
	return error_set(error, "larger than the limit of %" PRIu64 " MiB", limit / MIB);
}

// Mapped, since reading a large report would add a tenth to its time.
bool copy_report(int from, int to, struct error *error)
{
	off_t size = lseek(from, 0, SEEK_END);
	int cause = 0;

	for (off_t offset = 0; offset < size && !cause; offset += (off_t)REPORT_WINDOW) {
		size_t length = (size_t)MIN(size - offset, (off_t)REPORT_WINDOW);
		void *window =
			mmap(NULL, length, PROT_READ, MAP_SHARED | MAP_POPULATE, from, offset);

		if (window == MAP_FAILED || !write_fully(to, (struct bytes){ window, length }))
			cause = errno;
		if (window != MAP_FAILED)
			munmap(window, length);
	}
	return !cause || error_set(error, "cannot write the report: %s", strerror(cause));
}
