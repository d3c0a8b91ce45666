#include "helper/message.h"

#include <errno.h>
#include <poll.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

#include "base/alloc.h"

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(MESSAGE_MAX_FDS * sizeof(int))];
};

static int after_failure(struct message_waiter *waiter, short events)
{
	if (errno == EINTR)
		return 0;
	if (errno == EAGAIN && waiter)
		return waiter->wait(waiter, events);
	return errno == ECONNRESET ? -EPIPE : -errno;
}

static void advance(struct msghdr *header, size_t size)
{
	header->msg_control = NULL;
	header->msg_controllen = 0;
	while (header->msg_iovlen && size >= header->msg_iov->iov_len) {
		size -= header->msg_iov->iov_len;
		header->msg_iov++;
		header->msg_iovlen--;
	}
	if (header->msg_iovlen) {
		header->msg_iov->iov_base = (char *)header->msg_iov->iov_base + size;
		header->msg_iov->iov_len -= size;
	}
}

int message_send(int socket, const void *body, size_t size, const int *fds, size_t fd_count,
		 struct message_waiter *waiter)
{
	uint64_t prefix = size;
	struct iovec parts[] = { { &prefix, sizeof(prefix) }, { (void *)body, size } };
	struct msghdr header = { .msg_iov = parts, .msg_iovlen = COUNT_OF(parts) };
	union control control = { .space = { 0 } };
	int r = 0;

	if (fd_count > MESSAGE_MAX_FDS)
		return -EINVAL;
	if (fd_count) {
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
		memcpy(control.space + CMSG_LEN(0), fds, fd_count * sizeof(int));
		header.msg_control = &control;
		header.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
	}
	while (header.msg_iovlen && r == 0) {
		ssize_t sent = sendmsg(socket, &header, MSG_NOSIGNAL | (waiter ? MSG_DONTWAIT : 0));

		if (sent < 0)
			r = after_failure(waiter, POLLOUT);
		else
			advance(&header, sent);
	}
	return r;
}

static int receive_all(int socket, void *data, size_t size, struct message *message, size_t max_fds,
		       struct message_waiter *waiter)
{
	struct iovec part = { data, size };
	union control control = { .space = { 0 } };
	struct msghdr header = { .msg_iov = &part,
				 .msg_iovlen = size > 0,
				 .msg_control = max_fds ? &control : NULL,
				 .msg_controllen = max_fds ? CMSG_LEN(max_fds * sizeof(int)) : 0 };
	int r = 0;

	while (header.msg_iovlen && r == 0) {
		ssize_t received =
			recvmsg(socket, &header, MSG_CMSG_CLOEXEC | (waiter ? MSG_DONTWAIT : 0));

		if (received == 0)
			return -EPIPE;
		if (received < 0) {
			r = after_failure(waiter, POLLIN);
			continue;
		}
		if (CMSG_FIRSTHDR(&header) && control.header.cmsg_type == SCM_RIGHTS) {
			message->fd_count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
			memcpy(message->fds, control.space + CMSG_LEN(0),
			       message->fd_count * sizeof(int));
		}
		advance(&header, received);
	}
	return r;
}

int message_receive(int socket, struct message *message, size_t limit_bytes, size_t max_fds,
		    struct message_waiter *waiter)
{
	uint64_t size = 0;
	int r = max_fds > MESSAGE_MAX_FDS ? -EINVAL : 0;

	if (r == 0)
		r = receive_all(socket, &size, sizeof(size), message, max_fds, waiter);
	if (r == 0 && size > limit_bytes)
		r = -EMSGSIZE;
	if (r == 0)
		r = receive_all(socket, buffer_extend(&message->body, size), size, message, 0,
				waiter);
	if (r < 0)
		message_clear(message);
	return r;
}

void message_clear(struct message *message)
{
	buffer_clear(&message->body);
	while (message->fd_count)
		fd_close(&message->fds[--message->fd_count]);
}
