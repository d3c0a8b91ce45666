#include "collector/relay/channel.h"

#include <assert.h>
#include <errno.h>
#include <sys/socket.h>

#include "base/alloc.h"

enum {
	READ_BYTES = 4 << 10
};

void channel_close(struct channel *channel)
{
	fd_close(&channel->fd);
	buffer_clear(&channel->outgoing);
	buffer_clear(&channel->incoming);
	*channel = CHANNEL_CLOSED;
}

bool channel_is_sending(const struct channel *channel)
{
	return channel->outgoing.size;
}

struct buffer *channel_begin(struct channel *channel)
{
	assert(!channel_is_sending(channel));
	buffer_extend(&channel->outgoing, sizeof(uint64_t));
	return &channel->outgoing;
}

void channel_send(struct channel *channel)
{
	struct buffer *outgoing = &channel->outgoing;

	if (!channel_is_sending(channel))
		return;

	uint64_t body_bytes = outgoing->size - sizeof(body_bytes);

	memcpy(outgoing->data, &body_bytes, sizeof(body_bytes));

	ssize_t sent = send(channel->fd, outgoing->data + channel->sent_bytes,
			    outgoing->size - channel->sent_bytes, MSG_DONTWAIT | MSG_NOSIGNAL);

	if (sent < 0 && errno != EPIPE && errno != ECONNRESET)
		return;
	channel->sent_bytes = sent < 0 ? outgoing->size : channel->sent_bytes + sent;
	if (channel->sent_bytes < outgoing->size)
		return;
	buffer_clear(outgoing);
	channel->sent_bytes = 0;
}

/* It asks for no descriptors, so none that the server passes enters this process. */
int channel_receive(struct channel *channel)
{
	struct buffer *incoming = &channel->incoming;
	char bytes[READ_BYTES];
	ssize_t received = recv(channel->fd, bytes, sizeof(bytes), MSG_DONTWAIT);

	if (received < 0 && errno == EAGAIN)
		return 0;
	if (received <= 0)
		return -EPIPE;
	if (channel->taken_bytes) {
		incoming->size -= channel->taken_bytes;
		memmove(incoming->data, incoming->data + channel->taken_bytes, incoming->size);
		channel->taken_bytes = 0;
	}
	buffer_append(incoming, bytes, received);
	return 0;
}

int channel_take(struct channel *channel, size_t limit_bytes, struct cursor *message)
{
	struct cursor rest =
		cursor_from(cursor_of_buffer(&channel->incoming), channel->taken_bytes);
	uint64_t body_bytes = cursor_unsigned(&rest, sizeof(body_bytes));

	if (body_bytes > limit_bytes)
		return -EPROTO;
	*message = cursor_take(&rest, body_bytes);
	if (rest.failed)
		return 0;
	channel->taken_bytes += sizeof(body_bytes) + body_bytes;
	return 1;
}
