#include "helper/file_broker.h"

#include <errno.h>
#include <glib.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "base/thread.h"
#include "helper/message.h"

enum {
	/* More than the server has threads that use files. */
	CHANNELS = MESSAGE_MAX_FDS,
	MAX_GRANTS_BYTES = 4 << 20,
};

struct call_request {
	enum file_operation operation;
	int flags;
	mode_t mode;
	char path[PATH_MAX], second_path[PATH_MAX];
};

/* It comes with the descriptor, if a file was opened. */
struct call_reply {
	int error;
	struct stat status;
};

/* A socket, and the broker's thread that answers it. */
struct channel {
	int socket;
	const file_grants *grants;
};

static bool opens_a_file(enum file_operation operation)
{
	return operation == FILE_OPEN || operation == FILE_OPEN_IN_ROOT;
}

static void answer(const struct channel *channel, struct call_request *request)
{
	struct file_call call = { request->operation, request->flags, request->mode, request->path,
				  request->second_path };
	struct call_reply reply;

	/* With its padding, since it goes to another process. */
	memset(&reply, 0, sizeof(reply));
	request->path[PATH_MAX - 1] = '\0';
	request->second_path[PATH_MAX - 1] = '\0';

	int r = file_grants_call(channel->grants, &call, &reply.status);
	auto_close int fd = opens_a_file(call.operation) ? r : -1;

	reply.error = r < 0 ? r : 0;
	message_send(channel->socket, &reply, sizeof(reply), &fd, fd >= 0, NULL);
}

static void answer_calls(void *argument)
{
	const struct channel *channel = argument;

	for (;;) {
		auto_message request = { 0 };
		int r = message_receive(channel->socket, &request, sizeof(struct call_request), 0,
					NULL);

		if (r < 0 || request.body.size != sizeof(struct call_request))
			_Exit(EXIT_FAILURE);
		answer(channel, (struct call_request *)request.body.data);
	}
}

/* @socket carries two messages. The collector's has a byte for each grant's kind, and then its
 * path. The server's has the channels. */
static int broker_main(int socket)
{
	struct message packed = { 0 }, sockets = { 0 };
	struct channel channels[CHANNELS];
	file_grants grants = { 0 };

	if (privileges_keep(FILE_BROKER_CAPABILITIES) < 0 ||
	    message_receive(socket, &packed, MAX_GRANTS_BYTES, 0, NULL) < 0 ||
	    message_receive(socket, &sockets, 0, CHANNELS, NULL) < 0 || !sockets.fd_count)
		return EXIT_FAILURE;
	for (size_t at = 0; at < packed.body.size; at += strlen(packed.body.data + at + 1) + 2)
		file_grants_add(&grants, packed.body.data[at], packed.body.data + at + 1);
	for (size_t i = 0; i < sockets.fd_count; i++) {
		channels[i] = (struct channel){ sockets.fds[i], &grants };
		if (thread_start(NULL, "dwell-files", answer_calls, &channels[i]) < 0)
			_Exit(EXIT_FAILURE);
	}
	/* Every other thread may be stuck when the server ends. */
	TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .fd = sockets.fds[0] }, 1, -1));
	_Exit(EXIT_SUCCESS);
}

int file_broker_start(struct spawner *spawner, const file_grants *grants)
{
	auto_buffer packed = { 0 };
	struct spawned process;
	int r = spawner_fork(spawner, "dwell-files", broker_main, &process);

	if (r < 0)
		return r;

	auto_close int socket = process.socket;

	fd_close(&process.pidfd);
	array_foreach(grant, grants) {
		buffer_append(&packed, &(char){ (char)grant->kind }, 1);
		buffer_append(&packed, grant->path, strlen(grant->path) + 1);
	}
	r = message_send(socket, packed.data, packed.size, NULL, 0, NULL);
	return r < 0 ? r : take_fd(&socket);
}

/* The server's ends of the channels. They stay open, so that a lack of descriptors cannot make a
 * file look absent. */
static int channel_sockets[CHANNELS];
static GAsyncQueue *idle_sockets;

static bool copy_path(char copy[PATH_MAX], const char *path)
{
	return !path || memccpy(copy, path, '\0', PATH_MAX);
}

static int exchange(const struct call_request *request, struct message *reply)
{
	int *socket = g_async_queue_pop(idle_sockets);
	int r = message_send(*socket, request, sizeof(*request), NULL, 0, NULL);

	if (r == 0)
		r = message_receive(*socket, reply, sizeof(struct call_reply), 1, NULL);
	g_async_queue_push_front(idle_sockets, socket);
	return r;
}

static int call_broker(const struct file_call *call, struct stat *status)
{
	struct call_request request = { call->operation, call->flags, .mode = call->mode };
	auto_message message = { 0 };

	if (!copy_path(request.path, call->path) ||
	    !copy_path(request.second_path, call->second_path))
		return -ENAMETOOLONG;

	int r = exchange(&request, &message);

	if (r < 0 || message.body.size != sizeof(struct call_reply)) {
		log_error(r, "the server has lost dwell-files, and cannot go on without it");
		_Exit(EXIT_FAILURE);
	}

	const struct call_reply *reply = (const void *)message.body.data;

	if (status && !reply->error)
		*status = reply->status;
	if (reply->error || !opens_a_file(call->operation))
		return reply->error;
	return message.fd_count ? take_fd(&message.fds[0]) : -EMFILE;
}

int file_broker_use(int socket)
{
	auto_message theirs = { 0 };

	idle_sockets = g_async_queue_new();
	for (int i = 0; i < CHANNELS; i++) {
		int pair[2];

		if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
			return -errno;
		channel_sockets[i] = pair[0];
		theirs.fds[theirs.fd_count++] = pair[1];
		g_async_queue_push(idle_sockets, &channel_sockets[i]);
	}
	file_delegate_calls(call_broker);
	return message_send(socket, NULL, 0, theirs.fds, theirs.fd_count, NULL);
}
