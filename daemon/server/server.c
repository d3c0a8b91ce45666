#include "server/server.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/memory.h"
#include "server/http/connections.h"

enum {
	ACCEPT_PAUSE_MS = 100,
	ACCEPT_BATCH = 64,
	MAX_DROPPED = 2 * ACCEPT_BATCH, /* connections that libmicrohttpd has yet to close */
	CONNECTION_BYTES = 24 << 10,
	/* What the kernel holds for a client that does not read. It would be megabytes. */
	MAX_KERNEL_UNSENT_BYTES = 128 << 10,
	SMALL_REPLY_BYTES = 16 << 10, /* is sent whatever others have yet to fetch */
};

enum request_state {
	REQUEST_ARRIVING,
	REQUEST_HEADERS_READ,
	REQUEST_CHECKING, /* suspended for its user's groups, and then HEADERS_READ again */
	REQUEST_WAITING,  /* suspended for the replier */
	REQUEST_ANSWERED,
	REQUEST_ABANDONED,
};

struct request {
	struct MHD_Connection *connection;
	enum request_state state;
	uint64_t asked_ns;
	struct reply reply;
};

struct server {
	struct server_options options;
	struct MHD_Daemon *daemon;
	struct replier *replier;
	/* libmicrohttpd ignores a suspended connection, so this epoll watches for its hang-up. */
	int hangup_fd;
	ARRAY(struct request *) waiting;
	struct peer_finder *peer_finder;
	struct connections connections;
	size_t max_connections;
	struct metrics_cache metrics_cache;
	struct server_stats stats;
	bool is_stopping;
};

static int socket_of(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static struct connection *tracked(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
		->socket_context;
}

static void set_phase(struct server *server, struct MHD_Connection *connection,
		      enum connection_phase phase, size_t unsent_bytes)
{
	connections_set_phase(&server->connections, tracked(connection), phase, unsent_bytes,
			      clock_now_ns());
}

static void suspend(struct server *server, struct request *request, enum request_state state)
{
	struct epoll_event event = { .events = EPOLLRDHUP, .data.ptr = request };

	/* If this fails, a hang-up merely goes unnoticed until the reply is sent. */
	epoll_ctl(server->hangup_fd, EPOLL_CTL_ADD, socket_of(request->connection), &event);
	array_push(&server->waiting, request);
	request->state = state;
	MHD_suspend_connection(request->connection);
}

static void resume(struct server *server, struct request *request, enum request_state state)
{
	size_t index = 0;

	while (server->waiting.items[index] != request)
		index++;
	array_remove(&server->waiting, index, 1);
	epoll_ctl(server->hangup_fd, EPOLL_CTL_DEL, socket_of(request->connection), NULL);
	request->state = state;
	MHD_resume_connection(request->connection);
}

static void refuse_for_stop(struct request *request)
{
	reply_refuse(&request->reply, MHD_HTTP_SERVICE_UNAVAILABLE,
		     "dwell is stopping; ask again once it is back.");
}

static const struct membership *get_membership(struct server *server, const struct request *request)
{
	return members_get(server->options.members, tracked(request->connection)->peer.uid,
			   request->asked_ns);
}

static void start_request(struct server *server, struct request *request, const char *method,
			  const char *path)
{
	const struct access *access = server->options.access;
	struct access_request asker = access_read_request(request->connection, path);

	asker.peer = tracked(request->connection)->peer;
	request->asked_ns = request->asked_ns ?: clock_now_ns();
	if (!server->is_stopping && access_needs_membership(access, &asker)) {
		asker.membership = get_membership(server, request);
		if (!asker.membership) {
			suspend(server, request, REQUEST_CHECKING);
			return;
		}
	}

	struct route_call call = { .sources = &server->options.sources,
				   .replier = server->replier,
				   .server_stats = &server->stats,
				   .metrics_cache = &server->metrics_cache,
				   .connection = request->connection,
				   .peer_id = asker.peer.id,
				   .is_trusted = access_trusts(access, &asker.peer),
				   .client = request,
				   .reply = &request->reply };

	server->stats.connections = server->connections.open_count;
	if (server->is_stopping)
		refuse_for_stop(request);
	else if (!access_admit(access, &asker, &request->reply))
		server->stats.denied++;
	else
		routes_answer(&call, method, path);
	if (request->reply.status) {
		set_phase(server, request->connection, CONNECTION_FETCHING, 0);
		request->state = REQUEST_ANSWERED;
	} else {
		set_phase(server, request->connection, CONNECTION_WAITING, 0);
		suspend(server, request, REQUEST_WAITING);
	}
}

/* libmicrohttpd 0.9.75 never answers a URL that exhausts the connection's memory as it is parsed,
 * so this refuses one beforehand. Returns what the other callbacks find in their slot. */
static void *on_url(void *context, const char *url, struct MHD_Connection *connection)
{
	struct server *server = context;
	struct request *request = xcalloc(1, sizeof(*request));
	size_t parameters = 1;

	request->connection = connection;
	/* It is NULL for a request line that has none. */
	url = url ?: "";
	for (const char *at = url; (at = strchr(at, '&')); at++)
		parameters++;
	if (strlen(url) <= SERVER_MAX_URL_BYTES && parameters <= SERVER_MAX_PARAMETERS)
		return request;

	auto_free char *sentence =
		xasprintf("The URL is too long; give at most %d bytes and %d parameters.",
			  SERVER_MAX_URL_BYTES, SERVER_MAX_PARAMETERS);

	server->stats.refused++;
	request->state = REQUEST_ABANDONED;
	reply_refuse_directly(connection, MHD_HTTP_URI_TOO_LONG, sentence);
	return request;
}

/* Called once the headers are in, for each piece of a body, at its end, and after a resume. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *upload, size_t *upload_size, void **slot)
{
	struct request *request = *slot;

	(void)version;
	(void)upload;
	if (request->state == REQUEST_ARRIVING) {
		request->state = REQUEST_HEADERS_READ;
		/* A reply this early closes the connection, which spares reading an upload. */
		if (routes_allow(method))
			return MHD_YES;
	} else if (*upload_size) {
		*upload_size = 0;
		return MHD_YES;
	}
	if (request->state == REQUEST_HEADERS_READ)
		start_request(context, request, method, path);
	if (request->state == REQUEST_ANSWERED)
		return reply_send(&request->reply, connection);
	return request->state == REQUEST_ABANDONED ? MHD_NO : MHD_YES;
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **slot,
			   enum MHD_RequestTerminationCode reason)
{
	struct server *server = context;
	struct request *request = take_ptr(*slot);

	if (reason == MHD_REQUEST_TERMINATED_COMPLETED_OK)
		set_phase(server, connection, CONNECTION_ASKING, 0);
	if (!request)
		return;
	reply_clear(&request->reply);
	free(request);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
			  enum MHD_ConnectionNotificationCode change)
{
	struct server *server = context;
	int socket = socket_of(connection);

	if (change == MHD_CONNECTION_NOTIFY_STARTED)
		*slot = connections_add(&server->connections, socket,
					peer_find(server->peer_finder, socket), clock_now_ns());
	else
		connections_remove(&server->connections, take_ptr(*slot));
}

/* At its own limit libmicrohttpd would stop accepting, and leave clients to hang in the backlog.
 * Returns false if accepting fails for now, as it does without a free descriptor. */
static bool accept_clients(struct server *server)
{
	const struct connections *connections = &server->connections;

	for (int i = 0; i < ACCEPT_BATCH; i++) {
		if (connections->list.count >= server->max_connections + MAX_DROPPED)
			return false;

		struct sockaddr_storage peer;
		socklen_t size = sizeof(peer);
		int client = accept4(server->options.listen_fd, (struct sockaddr *)&peer, &size,
				     SOCK_CLOEXEC | SOCK_NONBLOCK);

		if (client < 0)
			return errno == EAGAIN || errno == ECONNABORTED;
		if (connections->open_count >= server->max_connections)
			server->stats.refused += connections_drop_one(&server->connections);
		setsockopt(client, IPPROTO_TCP, TCP_NOTSENT_LOWAT,
			   &(int){ MAX_KERNEL_UNSENT_BYTES }, sizeof(int));
		MHD_add_connection(server->daemon, client, (struct sockaddr *)&peer, size);
	}
	return true;
}

static void drop_abandoned(struct server *server)
{
	struct epoll_event event;

	while (epoll_wait(server->hangup_fd, &event, 1, 0) > 0) {
		replier_cancel(server->replier, event.data.ptr);
		resume(server, event.data.ptr, REQUEST_ABANDONED);
	}
}

static void resume_checked(struct server *server)
{
	members_update(server->options.members);
	for (size_t i = server->waiting.count; i-- > 0;) {
		struct request *request = server->waiting.items[i];

		if (request->state == REQUEST_CHECKING && get_membership(server, request))
			resume(server, request, REQUEST_HEADERS_READ);
	}
}

static size_t size_of(const struct reply *reply)
{
	return reply->body.size + reply->stream.size_bytes;
}

static bool make_room_for_reply(struct server *server)
{
	size_t limit_bytes = memory_allowance(server->options.unsent_limit_bytes);

	server->stats.refused +=
		connections_drop_slow_fetchers(&server->connections, limit_bytes, clock_now_ns());
	return server->connections.unsent_bytes <= limit_bytes;
}

static void deliver_replies(struct server *server)
{
	struct reply reply;

	for (struct request *request; (request = replier_take(server->replier, &reply));) {
		request->reply = reply;
		if (!make_room_for_reply(server) && size_of(&reply) > SMALL_REPLY_BYTES) {
			server->stats.refused++;
			reply_refuse(
				&request->reply, MHD_HTTP_SERVICE_UNAVAILABLE,
				"Profiles that other clients have yet to fetch fill their share "
				"of --max-memory; try again later.");
		}
		set_phase(server, request->connection, CONNECTION_FETCHING,
			  size_of(&request->reply));
		resume(server, request, REQUEST_ANSWERED);
		/* A reply that fits in the socket is then out of the next one's way. */
		MHD_run(server->daemon);
	}
}

static int next_timeout_ms(struct server *server, bool is_accepting, uint64_t until_ns)
{
	uint64_t now_ns = clock_now_ns(), due_ns = MIN(until_ns, server->connections.next_ns);
	uint64_t timeout_ms = due_ns > now_ns ? (due_ns - now_ns) / NS_PER_MS + 1 : 0;
	MHD_UNSIGNED_LONG_LONG library_ms;

	if (MHD_get_timeout(server->daemon, &library_ms) == MHD_YES)
		timeout_ms = MIN(timeout_ms, library_ms);
	return (int)MIN(timeout_ms, is_accepting ? INT_MAX : ACCEPT_PAUSE_MS);
}

int server_run(struct server *server, int stop_fd, uint64_t until_ns)
{
	enum {
		STOP,
		LISTENER,
		HANGUPS,
		MEMBERS,
		REPLIES,
		CAPTURES,
		CONNECTIONS,
	};
	int epoll_fd = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
	const struct captures *captures = server->options.sources.captures;
	struct pollfd watched[] = {
		[STOP] = { stop_fd, POLLIN, 0 },
		[LISTENER] = { server->options.listen_fd, POLLIN, 0 },
		[HANGUPS] = { server->hangup_fd, POLLIN, 0 },
		[MEMBERS] = { members_fd(server->options.members), POLLIN, 0 },
		[REPLIES] = { replier_fd(server->replier), POLLIN, 0 },
		[CAPTURES] = { captures ? captures_fd(captures) : -1, POLLIN, 0 },
		[CONNECTIONS] = { epoll_fd, POLLIN, 0 },
	};
	bool is_accepting = true;

	while (!watched[STOP].revents) {
		if (clock_now_ns() >= until_ns)
			return -ETIME;
		watched[LISTENER].events = is_accepting ? POLLIN : 0;
		if (poll(watched, COUNT_OF(watched),
			 next_timeout_ms(server, is_accepting, until_ns)) < 0 &&
		    errno != EINTR)
			return -errno;
		is_accepting = !watched[LISTENER].revents || accept_clients(server);
		if (watched[HANGUPS].revents)
			drop_abandoned(server);
		if (watched[MEMBERS].revents)
			resume_checked(server);
		if (watched[CAPTURES].revents &&
		    eventfd_read(watched[CAPTURES].fd, &(eventfd_t){ 0 }) == 0)
			replier_wake(server->replier);
		if (watched[REPLIES].revents)
			deliver_replies(server);
		MHD_run(server->daemon);
		connections_expire(&server->connections, clock_now_ns());
	}
	return 0;
}

/* The history and pushes need descriptors too. */
static size_t choose_max_connections(void)
{
	struct rlimit files = { RLIM_INFINITY, RLIM_INFINITY };

	getrlimit(RLIMIT_NOFILE, &files);
	return MIN(SERVER_MAX_CONNECTIONS, files.rlim_cur / 2);
}

int server_new(const struct server_options *options, struct server **out)
{
	scoped(server) *server = xcalloc(1, sizeof(*server));

	server->options = *options;
	server->max_connections = choose_max_connections();
	server->connections.patience_ns = options->arrival_ns;
	server->peer_finder = peer_finder_new(options->sock_diag_fd);
	server->hangup_fd = epoll_create1(EPOLL_CLOEXEC);
	if (server->hangup_fd < 0)
		return -errno;

	int r = replier_new(options->sources.history, SERVER_PATIENCE_S * NS_PER_S,
			    options->unsent_limit_bytes, &server->replier);

	if (r < 0)
		return r;

	const struct tls *tls = options->tls;
	struct MHD_OptionItem settings[] = {
		{ MHD_OPTION_CONNECTION_LIMIT, SERVER_MAX_CONNECTIONS + MAX_DROPPED, NULL },
		{ MHD_OPTION_CONNECTION_TIMEOUT, SERVER_IDLE_TIMEOUT_S, NULL },
		{ MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES, NULL },
		{ MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)on_url, server },
		{ MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_request_end, server },
		{ MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, server },
		{ tls ? MHD_OPTION_HTTPS_PRIORITIES : MHD_OPTION_END, 0, TLS_PRIORITIES },
		{ MHD_OPTION_HTTPS_MEM_CERT, 0, tls ? tls->chain : NULL },
		{ MHD_OPTION_HTTPS_MEM_KEY, 0, tls ? tls->key : NULL },
		{ MHD_OPTION_END, 0, NULL },
	};

	server->daemon = MHD_start_daemon(
		MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME |
			(tls ? MHD_USE_TLS : 0),
		0, NULL, NULL, on_request, server, MHD_OPTION_ARRAY, settings, MHD_OPTION_END);
	if (!server->daemon)
		return -EIO;
	*out = take_ptr(server);
	return 0;
}

static void stop_daemon(struct server *server)
{
	MHD_UNSIGNED_LONG_LONG timeout_ms;
	int rounds = 8;

	server->is_stopping = true;
	while (server->waiting.count) {
		struct request *request = server->waiting.items[0];

		replier_cancel(server->replier, request);
		refuse_for_stop(request);
		resume(server, request, REQUEST_ANSWERED);
	}
	/* Sends what fits in the sockets, and waits for no client. */
	do
		MHD_run(server->daemon);
	while (--rounds && MHD_get_timeout(server->daemon, &timeout_ms) == MHD_YES && !timeout_ms);
	MHD_stop_daemon(server->daemon);
}

void server_free(struct server *server)
{
	if (!server)
		return;
	if (server->daemon)
		stop_daemon(server);
	replier_free(server->replier);
	peer_finder_free(server->peer_finder);
	buffer_clear(&server->metrics_cache.text);
	fd_close(&server->hangup_fd);
	array_free(&server->waiting);
	free(server);
}
