/* The collector's end of a socket to the server. It frames messages as helper/message.h does, but
 * never waits: what does not fit in the socket stays here. For one thread. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/cursor.h"

struct channel {
	int fd;
	struct buffer outgoing; /* one message, or none */
	size_t sent_bytes;
	struct buffer incoming;
	size_t taken_bytes;
};

#define CHANNEL_CLOSED ((struct channel){ .fd = -1 })

void channel_close(struct channel *channel);

/* Whether a part of the latest message has yet to be sent. */
bool channel_is_sending(const struct channel *channel);
/* Begins a message, unless it is sending. Append its body to the buffer, then channel_send(). */
struct buffer *channel_begin(struct channel *channel);
/* Sends what fits. If the other end is gone, it drops the message. */
void channel_send(struct channel *channel);

/* Reads some of what has come. Call it only when there is no message to take.
 * Returns 0, or -EPIPE if the other end is gone. */
int channel_receive(struct channel *channel);
/* Returns 1 with a @message that holds until the next channel_receive(), 0 if none is whole, or
 * -EPROTO for one past @limit_bytes. */
int channel_take(struct channel *channel, size_t limit_bytes, struct cursor *message);
