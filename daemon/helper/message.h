/* Length-prefixed messages, with descriptors, over a Unix stream socket. */
#pragma once

#include <stddef.h>

#include "base/buffer.h"

enum {
	MESSAGE_MAX_FDS = 8
};

struct message {
	struct buffer body;
	int fds[MESSAGE_MAX_FDS];
	size_t fd_count;
};

#define auto_message __attribute__((cleanup(message_clear))) struct message

/* Called when the socket is not ready for the poll() @events. Returns 0 to try again, or -errno to
 * give up. Without one, a transfer waits for as long as it takes. */
struct message_waiter {
	int (*wait)(struct message_waiter *waiter, short events);
};

/* The caller keeps its @fds. Returns 0 or -errno. */
int message_send(int socket, const void *body, size_t size, const int *fds, size_t fd_count,
		 struct message_waiter *waiter);

/* Fills the empty @message, which then owns its descriptors. Descriptors beyond @max_fds never
 * enter this process. Returns 0, -EPIPE if the peer is gone, -EMSGSIZE past @limit_bytes, or
 * another -errno. */
int message_receive(int socket, struct message *message, size_t limit_bytes, size_t max_fds,
		    struct message_waiter *waiter);

/* Frees the body and closes the descriptors that take_fd() has not taken. */
void message_clear(struct message *message);
