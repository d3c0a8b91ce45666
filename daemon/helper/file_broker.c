#include "helper/file_broker.h"

#include <errno.h>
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
	THREADS = 8,
	MAX_GRANTS_BYTES = 4 << 20,
};

/* It comes with the socket for its reply. */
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

/* One end of the socket between the broker and the server. */
struct channel {
	int socket;
	pthread_mutex_t lock; /* keeps a request whole */
};

struct broker {
	struct channel channel;
	file_grants grants;
};

static bool opens_a_file(enum file_operation operation)
{
	return operation == FILE_OPEN || operation == FILE_OPEN_IN_ROOT;
}

static void answer(const struct broker *broker, struct call_request *request, int reply_socket)
{
	struct file_call call = { request->operation, request->flags, request->mode, request->path,
				  request->second_path };
	struct call_reply reply;

	/* With its padding, since it goes to another process. */
	memset(&reply, 0, sizeof(reply));
	request->path[PATH_MAX - 1] = '\0';
	request->second_path[PATH_MAX - 1] = '\0';

	int r = file_grants_call(&broker->grants, &call, &reply.status);
	auto_close int fd = opens_a_file(call.operation) ? r : -1;

	reply.error = r < 0 ? r : 0;
	message_send(reply_socket, &reply, sizeof(reply), &fd, fd >= 0, NULL);
}

static void answer_calls(void *argument)
{
	struct broker *broker = argument;

	for (;;) {
		auto_message request = { 0 };

		pthread_mutex_lock(&broker->channel.lock);

		int r = message_receive(broker->channel.socket, &request,
					sizeof(struct call_request), 1, NULL);

		pthread_mutex_unlock(&broker->channel.lock);
		if (r < 0 || request.body.size != sizeof(struct call_request) || !request.fd_count)
			_Exit(EXIT_FAILURE);
		answer(broker, (struct call_request *)request.body.data, request.fds[0]);
	}
}

/* The first message is the collector's. It has a byte for each grant's kind, and then its path. */
static int broker_main(int socket)
{
	struct broker broker = { .channel = { socket, PTHREAD_MUTEX_INITIALIZER } };
	struct message first = { 0 };

	if (privileges_keep(FILE_BROKER_CAPABILITIES) < 0)
		return EXIT_FAILURE;
	if (message_receive(socket, &first, MAX_GRANTS_BYTES, 0, NULL) < 0)
		return EXIT_FAILURE;
	for (size_t at = 0; at < first.body.size; at += strlen(first.body.data + at + 1) + 2)
		file_grants_add(&broker.grants, first.body.data[at], first.body.data + at + 1);
	for (int i = 0; i < THREADS; i++)
		if (thread_start(NULL, "dwell-files", answer_calls, &broker) < 0)
			_Exit(EXIT_FAILURE);
	/* Every other thread may be stuck when the server ends. */
	TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .fd = socket }, 1, -1));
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

static struct channel to_broker = { -1, PTHREAD_MUTEX_INITIALIZER };

static bool copy_path(char copy[PATH_MAX], const char *path)
{
	return !path || memccpy(copy, path, '\0', PATH_MAX);
}

static int exchange(const struct call_request *request, struct message *reply)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;

	auto_close int ours = pair[0];

	pthread_mutex_lock(&to_broker.lock);

	int r = message_send(to_broker.socket, request, sizeof(*request), &pair[1], 1, NULL);

	pthread_mutex_unlock(&to_broker.lock);
	close(pair[1]);
	return r < 0 ? r : message_receive(ours, reply, sizeof(struct call_reply), 1, NULL);
}

static int call_broker(const struct file_call *call, struct stat *status)
{
	struct call_request request = { call->operation, call->flags, .mode = call->mode };
	auto_message message = { 0 };

	if (!copy_path(request.path, call->path) ||
	    !copy_path(request.second_path, call->second_path))
		return -ENAMETOOLONG;

	int r = exchange(&request, &message);

	if (r == -EPIPE) {
		log_error(r, "dwell-files has ended, and the server cannot go on without it");
		_Exit(EXIT_FAILURE);
	}
	if (r < 0)
		return r;

	const struct call_reply *reply = (const void *)message.body.data;

	if (status && !reply->error)
		*status = reply->status;
	if (reply->error || !opens_a_file(call->operation))
		return reply->error;
	return message.fd_count ? take_fd(&message.fds[0]) : -EMFILE;
}

void file_broker_use(int socket)
{
	to_broker.socket = socket;
	file_delegate_calls(call_broker);
}
