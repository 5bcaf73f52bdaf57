#include "cli/workers/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#define CHILD_CHANNEL 3

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(CHANNEL_MAX_FDS * sizeof(int))];
};

pid_t channel_fork(int *ret_channel)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;

	AUTO_CLOSE int ours = ends[0];
	AUTO_CLOSE int theirs = ends[1];
	pid_t pid = fork();

	if (pid > 0)
		*ret_channel = take_fd(&ours);
	if (pid == 0) {
		take_fd(&ours);
		*ret_channel = dup2(take_fd(&theirs), CHILD_CHANNEL);
		closefrom(CHILD_CHANNEL + 1);
	}
	return pid;
}

bool channel_send(int channel, const void *message, size_t size, const int *fds, size_t fd_count)
{
	struct iovec data = { (void *)message, size };
	struct msghdr whole = { .msg_iov = &data, .msg_iovlen = 1 };
	union control control = { .space = { 0 } };

	if (fd_count) {
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
		memcpy(CMSG_DATA(&control.header), fds, fd_count * sizeof(int));
		whole.msg_control = &control;
		whole.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
	}
	// Each side waits for an answer before it sends again, so only a peer gone wrong fills it.
	return sendmsg(channel, &whole, MSG_NOSIGNAL | MSG_DONTWAIT) == (ssize_t)size;
}

bool channel_receive(int channel, void *message, size_t size, int *fds, size_t fd_count)
{
	union control control;
	struct iovec data = { message, size };
	struct msghdr whole = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(channel, &whole, MSG_CMSG_CLOEXEC));
	bool is_whole = got == (ssize_t)size && !(whole.msg_flags & MSG_TRUNC);
	int came[CHANNEL_MAX_FDS] = { -1, -1 };

	if (got >= 0 && CMSG_FIRSTHDR(&whole) && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(came, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
	for (size_t i = 0; i < CHANNEL_MAX_FDS; i++) {
		if (i < fd_count)
			fds[i] = is_whole ? take_fd(&came[i]) : -1;
		close_indirect(&came[i]);
	}
	return is_whole;
}

void channel_answer(int channel, int fd)
{
	channel_send(channel, &fd, sizeof(fd), &fd, fd >= 0);
	close_indirect(&fd);
}

int channel_ask(int channel, const void *request, size_t size)
{
	int answer, fd;

	if (!channel_send(channel, request, size, NULL, 0) ||
	    !channel_receive(channel, &answer, sizeof(answer), &fd, 1))
		return -EPIPE;
	if (answer < 0)
		return answer;
	return fd >= 0 ? fd : -EMFILE;
}
