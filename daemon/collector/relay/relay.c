#include "collector/relay/relay.h"

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "collector/relay/channel.h"
#include "collector/relay/unstored.h"
#include "link/messages.h"

enum {
	MAX_REQUEST_BYTES = 2 * sizeof(uint64_t) + LINK_MAX_TAIL_BYTES,
	MAX_BOOKINGS = 2048, /* a request that waits has two */
	/* Those that have ended count until the server has been sent their outcome. */
	MAX_CAPTURES = 2 * CAPTURE_MAX_RUNNING,
};

enum {
	WATCH_INBOX,
	WATCH_EVENTS,
	WATCH_CALLS
};

typedef ARRAY(uint64_t) number_list;
typedef ARRAY(struct capture_news) news_list;

/* All that ends with a server. */
struct connection {
	struct channel events, calls;
	bool has_resumed; /* it has said what its store has, so windows may flow */
	bool has_stop_order;
	uint64_t expected_ns; /* what it should have taken in by its next heartbeat */
	number_list bookings, capture_ids;
	news_list unsent_news;
	struct relay_signs signs;
};

#define NO_CONNECTION ((struct connection){ .events = CHANNEL_CLOSED, .calls = CHANNEL_CLOSED })

struct relay {
	struct relay_options options;
	struct probing *probing; /* or NULL */
	uint64_t started_ns;
	struct unstored unstored;
	struct buffer memo;
	bool is_stopping;
	struct connection server;

	/* The inbox, in which other threads leave things. */
	int inbox_fd;
	pthread_mutex_t lock;
	segment_list new_windows;
	news_list new_news;
};

/* Returns whether @number was there. */
static bool remove_number(number_list *list, uint64_t number)
{
	array_foreach(item, list)
		if (*item == number) {
			array_remove(list, item - list->items, 1);
			return true;
		}
	return false;
}

static bool has_number(const number_list *list, uint64_t number)
{
	array_foreach(item, list)
		if (*item == number)
			return true;
	return false;
}

static void clear_news(news_list *list)
{
	array_foreach(news, list)
		capture_outcome_clear(&news->outcome);
	array_free(list);
}

int relay_new(const struct relay_options *options, struct relay **out)
{
	uint64_t now_ns = clock_now_ns();
	struct relay relay = { .options = *options,
			       .started_ns = now_ns,
			       .unstored = { .stored_ns = now_ns, .sent_ns = now_ns },
			       .server = NO_CONNECTION,
			       .inbox_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
			       .lock = PTHREAD_MUTEX_INITIALIZER };

	if (relay.inbox_fd < 0)
		return -errno;
	*out = xmemdup(&relay, sizeof(relay));
	return 0;
}

void relay_free(struct relay *relay)
{
	if (!relay)
		return;
	assert(relay->server.calls.fd < 0);
	unstored_clear(&relay->unstored);
	segments_free(&relay->new_windows);
	clear_news(&relay->new_news);
	buffer_clear(&relay->memo);
	fd_close(&relay->inbox_fd);
	free(relay);
}

void relay_allow_probes(struct relay *relay, struct probing *probing)
{
	relay->probing = probing;
}

/* From the collector to the server */

void relay_publish(void *context, struct profile *window, uint64_t from_ns, uint64_t to_ns)
{
	struct relay *relay = context;

	pthread_mutex_lock(&relay->lock);
	array_push(&relay->new_windows, (struct segment){ .profile = window,
							  .from_ns = from_ns ?: relay->started_ns,
							  .to_ns = to_ns });
	pthread_mutex_unlock(&relay->lock);
	eventfd_write(relay->inbox_fd, 1);
}

void relay_tell_capture(void *context, struct capture_news news)
{
	struct relay *relay = context;

	pthread_mutex_lock(&relay->lock);
	array_push(&relay->new_news, news);
	pthread_mutex_unlock(&relay->lock);
	eventfd_write(relay->inbox_fd, 1);
}

static void empty_inbox(struct relay *relay)
{
	eventfd_read(relay->inbox_fd, &(eventfd_t){ 0 });
	pthread_mutex_lock(&relay->lock);
	array_foreach(window, &relay->new_windows)
		unstored_add(&relay->unstored, *window);
	relay->new_windows.count = 0;
	array_foreach(news, &relay->new_news)
		if (has_number(&relay->server.capture_ids, news->id))
			array_push(&relay->server.unsent_news, *news);
		else
			capture_outcome_clear(&news->outcome);
	relay->new_news.count = 0;
	pthread_mutex_unlock(&relay->lock);
}

/* Returns false if there is none. */
static bool begin_next_event(struct relay *relay)
{
	struct connection *server = &relay->server;
	struct link_event event = { 0 };

	if (server->unsent_news.count) {
		event.type = LINK_CAPTURE_NEWS;
		event.news = server->unsent_news.items[0];
		array_remove(&server->unsent_news, 0, 1);
		if (event.news.state == CAPTURE_ENDED)
			remove_number(&server->capture_ids, event.news.id);
	} else if (relay->is_stopping && !server->has_stop_order) {
		event.type = LINK_STOP;
		server->has_stop_order = true;
	} else {
		const struct segment *window = unstored_take_next(&relay->unstored);

		if (!window)
			return false;
		event = (struct link_event){ LINK_WINDOW, window->profile, window->from_ns,
					     .to_ns = window->to_ns };
	}
	link_pack_event(&event, channel_begin(&server->events));
	capture_outcome_clear(&event.news.outcome);
	return true;
}

static void send_events(struct relay *relay)
{
	struct channel *events = &relay->server.events;

	if (!relay->server.has_resumed)
		return;
	channel_send(events);
	while (!channel_is_sending(events) && begin_next_event(relay))
		channel_send(events);
}

/* The server's requests. Each returns 0 or -EPROTO. */

static void reply_with_number(struct relay *relay, uint64_t number)
{
	buffer_append(channel_begin(&relay->server.calls), &number, sizeof(number));
}

static void keep_memo(struct relay *relay, const struct link_request *request)
{
	relay->memo.size = 0;
	buffer_append(&relay->memo, request->tail.at, request->tail.left);
}

static int resume(struct relay *relay, const struct link_request *request)
{
	struct unstored *unstored = &relay->unstored;

	if (relay->server.has_resumed)
		return -EPROTO;
	relay->server.has_resumed = true;
	keep_memo(relay, request);
	unstored_rewind(unstored, request->number);
	reply_with_number(relay, unstored->windows.count ? unstored->newest_ns : 0);
	return 0;
}

static int note_stored(struct relay *relay, const struct link_request *request)
{
	keep_memo(relay, request);
	unstored_confirm(&relay->unstored, request->number);
	return 0;
}

static int note_heartbeat(struct relay *relay, const struct link_request *request)
{
	struct connection *server = &relay->server;

	server->signs.heartbeats++;
	if (request->number < server->expected_ns)
		return 0;
	server->signs.advances++;
	server->expected_ns = relay->unstored.windows.count ? relay->unstored.newest_ns : 0;
	return 0;
}

static int note_leaving(struct relay *relay, const struct link_request *request)
{
	(void)request;
	relay->server.signs.is_leaving = true;
	return 0;
}

static int book(struct relay *relay, const struct link_request *request)
{
	number_list *bookings = &relay->server.bookings;
	uint64_t now_ns = clock_now_ns();

	/* Those that are due need no taking back. */
	for (size_t i = bookings->count; i-- > 0;)
		if (bookings->items[i] <= now_ns)
			array_remove(bookings, i, 1);
	if (request->number > now_ns + LINK_HORIZON_NS || bookings->count >= MAX_BOOKINGS)
		return -EPROTO;

	uint64_t due_ns = schedule_book(relay->options.schedule, request->number);

	array_push(bookings, due_ns);
	reply_with_number(relay, due_ns);
	return 0;
}

static int cancel(struct relay *relay, const struct link_request *request)
{
	if (remove_number(&relay->server.bookings, request->number))
		schedule_cancel(relay->options.schedule, request->number);
	return 0;
}

/* Returns an ID or -errno. */
static int64_t try_capture(struct relay *relay, const struct capture_options *options)
{
	uint64_t id;

	if (!relay->probing)
		return -EPERM;
	if (relay->server.capture_ids.count >= MAX_CAPTURES)
		return -EBUSY;

	int r = relay->probing->start(relay->probing, options, &id);

	if (r < 0)
		return r;
	array_push(&relay->server.capture_ids, id);
	return (int64_t)id;
}

static int start_capture(struct relay *relay, const struct link_request *request)
{
	struct probe_request probes = { 0 };
	struct capture_options options = { &probes, .duration_ns = request->number };

	if (options.duration_ns > LINK_MAX_CAPTURE_S * NS_PER_S)
		return -EPROTO;

	int r = link_parse_probes(request, &probes);

	if (r == 0)
		reply_with_number(relay, try_capture(relay, &options));
	array_free(&probes.events);
	return r;
}

static int end_capture(struct relay *relay, const struct link_request *request)
{
	enum capture_verdict verdict =
		request->type == LINK_STOP_CAPTURE ? CAPTURE_STOP : CAPTURE_ABANDON;

	if (has_number(&relay->server.capture_ids, request->number))
		relay->probing->end(relay->probing, request->number, verdict);
	return 0;
}

static int tell_stats(struct relay *relay, const struct link_request *request)
{
	struct buffer *reply = channel_begin(&relay->server.calls);
	struct collector_stats stats = { 0 };
	auto_buffer unit_times = { 0 };

	(void)request;
	relay->options.get_stats(relay->options.context, &stats, &unit_times);
	buffer_append(reply, &stats, sizeof(stats));
	buffer_append(reply, unit_times.data, unit_times.size);
	return 0;
}

static int tell_trouble(struct relay *relay, const struct link_request *request)
{
	(void)request;
	buffer_printf(channel_begin(&relay->server.calls), "%s",
		      relay->options.get_trouble(relay->options.context) ?: "");
	return 0;
}

static int (*const handler_table[LINK_REQUEST_TYPES])(struct relay *,
						      const struct link_request *) = {
	[LINK_RESUME] = resume,
	[LINK_STORED] = note_stored,
	[LINK_ALIVE] = note_heartbeat,
	[LINK_LEAVING] = note_leaving,
	[LINK_BOOK] = book,
	[LINK_CANCEL] = cancel,
	[LINK_START_EVENTS] = start_capture,
	[LINK_START_CALLS] = start_capture,
	[LINK_STOP_CAPTURE] = end_capture,
	[LINK_ABANDON_CAPTURE] = end_capture,
	[LINK_GET_STATS] = tell_stats,
	[LINK_GET_TROUBLE] = tell_trouble,
};

/* It takes no request while a reply is unsent, so a server that does not read costs no memory. */
static int answer_calls(struct relay *relay)
{
	struct channel *calls = &relay->server.calls;
	int r = channel_is_sending(calls) ? 0 : channel_receive(calls);

	for (channel_send(calls); r == 0 && !channel_is_sending(calls); channel_send(calls)) {
		struct link_request request;
		struct cursor message;

		r = channel_take(calls, MAX_REQUEST_BYTES, &message);
		if (r <= 0)
			break;
		r = link_parse_request(message, &request);
		if (r == 0)
			r = handler_table[request.type](relay, &request);
	}
	return r;
}

/* One server after another */

uint64_t relay_get_stored_ns(const struct relay *relay)
{
	return relay->unstored.stored_ns;
}

const struct buffer *relay_get_memo(const struct relay *relay)
{
	return &relay->memo;
}

void relay_connect(struct relay *relay, int events_fd, int calls_fd)
{
	assert(relay->server.calls.fd < 0);
	relay->server.events.fd = events_fd;
	relay->server.calls.fd = calls_fd;
}

void relay_disconnect(struct relay *relay)
{
	struct connection *server = &relay->server;

	array_foreach(due_ns, &server->bookings)
		schedule_cancel(relay->options.schedule, *due_ns);
	array_foreach(id, &server->capture_ids)
		relay->probing->end(relay->probing, *id, CAPTURE_ABANDON);
	array_free(&server->bookings);
	array_free(&server->capture_ids);
	clear_news(&server->unsent_news);
	channel_close(&server->events);
	channel_close(&server->calls);
	*server = NO_CONNECTION;
}

void relay_order_stop(struct relay *relay)
{
	relay->is_stopping = true;
	send_events(relay);
}

void relay_watch(const struct relay *relay, struct pollfd watched[RELAY_FDS])
{
	const struct channel *events = &relay->server.events, *calls = &relay->server.calls;

	watched[WATCH_INBOX] = (struct pollfd){ relay->inbox_fd, POLLIN, 0 };
	watched[WATCH_EVENTS] =
		(struct pollfd){ channel_is_sending(events) ? events->fd : -1, POLLOUT, 0 };
	watched[WATCH_CALLS] =
		(struct pollfd){ calls->fd, channel_is_sending(calls) ? POLLOUT : POLLIN, 0 };
}

int relay_work(struct relay *relay, const struct pollfd watched[RELAY_FDS])
{
	bool has_mail = watched[WATCH_INBOX].revents;

	if (has_mail)
		empty_inbox(relay);

	int r = watched[WATCH_CALLS].revents ? answer_calls(relay) : 0;

	if (r == 0)
		send_events(relay);
	if (has_mail)
		unstored_shrink(&relay->unstored, memory_allowance(relay->options.limit_bytes));
	return r;
}

struct relay_signs relay_get_signs(const struct relay *relay)
{
	return relay->server.signs;
}
