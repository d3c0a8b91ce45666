#include "server/remote.h"

#include <glib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/thread.h"
#include "helper/message.h"

#define remote_of(pointer, member)                                                                 \
	((struct remote *)((char *)(pointer)-offsetof(struct remote, member)))

struct remote {
	struct booker booker;
	struct probing probing;

	pthread_mutex_t lock; /* held from a request to its reply */
	int calls_fd;

	struct named_thread thread;
	int events_fd, stop_fd;
	struct history *history;
	struct captures *captures;
};

/* With a NULL @reply it waits for none. */
static void call(struct remote *remote, const struct link_request *request, struct message *reply)
{
	auto_buffer message = { 0 };

	link_pack_request(request, &message);
	pthread_mutex_lock(&remote->lock);

	int r = message_send(remote->calls_fd, message.data, message.size, NULL, 0, NULL);

	if (r == 0 && reply)
		r = message_receive(remote->calls_fd, reply, SIZE_MAX, 0, NULL);
	/* The store is whole at any moment, and the collector has all that is not in it. */
	if (r < 0)
		_Exit(EXIT_FAILURE);
	pthread_mutex_unlock(&remote->lock);
}

void remote_tell(struct remote *remote, struct link_request request)
{
	call(remote, &request, NULL);
}

uint64_t remote_ask(struct remote *remote, struct link_request request)
{
	auto_message reply = { 0 };

	call(remote, &request, &reply);
	return cursor_unsigned_at(cursor_of_buffer(&reply.body), 0, sizeof(uint64_t));
}

void remote_get_stats(struct remote *remote, struct collector_stats *stats,
		      struct buffer *unit_times)
{
	auto_message reply = { 0 };

	call(remote, &(struct link_request){ .type = LINK_GET_STATS }, &reply);
	assert(reply.body.size >= sizeof(*stats));
	memcpy(stats, reply.body.data, sizeof(*stats));
	buffer_append(unit_times, reply.body.data + sizeof(*stats),
		      reply.body.size - sizeof(*stats));
}

const char *remote_get_trouble(struct remote *remote)
{
	auto_message reply = { 0 };

	call(remote, &(struct link_request){ .type = LINK_GET_TROUBLE }, &reply);
	return reply.body.size ? g_intern_string(reply.body.data) : NULL;
}

static uint64_t book(struct booker *booker, uint64_t when_ns)
{
	return remote_ask(remote_of(booker, booker),
			  (struct link_request){ LINK_BOOK, .number = when_ns });
}

static void cancel(struct booker *booker, uint64_t due_ns)
{
	remote_tell(remote_of(booker, booker),
		    (struct link_request){ LINK_CANCEL, .number = due_ns });
}

static int start_capture(struct probing *probing, const struct capture_options *options,
			 uint64_t *id)
{
	auto_buffer names = { 0 };
	enum link_request_type type = link_pack_probes(options->request, &names);
	struct link_request request = { type, options->duration_ns, cursor_of_buffer(&names) };
	int64_t result = (int64_t)remote_ask(remote_of(probing, probing), request);

	if (result < 0)
		return (int)result;
	*id = result;
	return 0;
}

static void end_capture(struct probing *probing, uint64_t id, enum capture_verdict verdict)
{
	enum link_request_type type =
		verdict == CAPTURE_STOP ? LINK_STOP_CAPTURE : LINK_ABANDON_CAPTURE;

	remote_tell(remote_of(probing, probing), (struct link_request){ type, .number = id });
}

struct remote *remote_new(int events_fd, int calls_fd)
{
	struct remote remote = { .booker = { book, cancel },
				 .probing = { start_capture, end_capture },
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .calls_fd = calls_fd,
				 .events_fd = events_fd };

	return xmemdup(&remote, sizeof(remote));
}

struct booker *remote_as_booker(struct remote *remote)
{
	return &remote->booker;
}

struct probing *remote_as_probing(struct remote *remote)
{
	return &remote->probing;
}

static void take_events(void *argument)
{
	const struct remote *remote = argument;
	struct message message = { 0 };

	while (message_receive(remote->events_fd, &message, SIZE_MAX, 0, NULL) == 0) {
		struct link_event event = link_unpack_event(cursor_of_buffer(&message.body));

		message_clear(&message);
		if (event.type == LINK_WINDOW)
			history_publish(remote->history, event.window, event.from_ns, event.to_ns);
		else if (event.type == LINK_CAPTURE_NEWS)
			captures_take_news(remote->captures, event.news);
		else
			eventfd_write(remote->stop_fd, 1);
	}
}

int remote_listen(struct remote *remote, struct history *history, struct captures *captures,
		  int stop_fd)
{
	remote->history = history;
	remote->captures = captures;
	remote->stop_fd = stop_fd;
	return thread_start(&remote->thread, "dwell-link", take_events, remote);
}

void remote_free(struct remote *remote)
{
	remote_tell(remote, (struct link_request){ .type = LINK_LEAVING });
	shutdown(remote->events_fd, SHUT_RDWR);
	thread_join(&remote->thread);
	fd_close(&remote->events_fd);
	fd_close(&remote->calls_fd);
	free(remote);
}
