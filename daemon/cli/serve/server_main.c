#include "cli/serve/server_main.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "cli/collecting.h"
#include "cli/guard.h"
#include "helper/file_broker.h"
#include "helper/message.h"
#include "helper/server_sandbox.h"
#include "server/remote.h"
#include "server/server.h"

/* How long a stop waits for the open window. */
#define LAST_WINDOW_NS (1000 * NS_PER_MS)

/* What a server leaves with the collector for the next one. All zeroes for the first. */
struct memo {
	struct history_position history;
	struct metrics shown; /* at the latest /metrics */
};

_Static_assert(sizeof(struct memo) <= LINK_MAX_TAIL_BYTES, "a memo is the tail of one request");

struct server_parts {
	struct server_greeting greeting;
	int guard_fd, listen_fd, sock_diag_fd, stop_fd;
	struct remote *remote;
	struct spawner *spawner; /* its own, for looking up groups */
	struct guard guard;
	struct history *history;
	struct captures *captures;
	struct pusher *pusher;
	struct members *members;
	struct server *server;

	bool is_first;
	struct metrics inherited; /* what the server before has shown */
	pthread_mutex_t memo_lock;
	struct memo memo;
};

static int take_greeting(struct server_parts *parts, int socket)
{
	auto_message message = { 0 };
	int r = message_receive(socket, &message, SIZE_MAX, SERVER_FDS, NULL);

	if (r < 0)
		return r;
	if (message.fd_count < SERVER_SOCK_DIAG_FD)
		return -EMFILE;
	memcpy(&parts->greeting, message.body.data, sizeof(parts->greeting));
	parts->is_first = message.body.size != sizeof(parts->greeting) + sizeof(parts->memo);
	if (!parts->is_first)
		memcpy(&parts->memo, message.body.data + sizeof(parts->greeting),
		       sizeof(parts->memo));
	parts->inherited = parts->memo.shown;
	parts->guard_fd = take_fd(&message.fds[SERVER_GUARD_FD]);
	parts->listen_fd = take_fd(&message.fds[SERVER_LISTEN_FD]);
	if (message.fd_count > SERVER_SOCK_DIAG_FD)
		parts->sock_diag_fd = take_fd(&message.fds[SERVER_SOCK_DIAG_FD]);
	r = file_broker_use(message.fds[SERVER_FILES_FD]);
	if (r < 0)
		return r;
	memory_set_limit(parts->greeting.settings->max_memory_bytes);
	r = memory_join(message.fds[SERVER_LEDGER_FD], take_fd(&message.fds[SERVER_STATM_FD]));
	if (r == 0)
		parts->remote = remote_new(socket, take_fd(&message.fds[SERVER_CALLS_FD]));
	return r;
}

/* Gives up what the server must not have. The process has one thread and no child here, and has
 * used nothing that a client or an earlier server wrote. Logs a failure. */
static int confine(struct server_parts *parts)
{
	int r = server_sandbox_enter(members_helper_main, &parts->spawner);

	return r < 0 ? log_error(r, "cannot confine the server: %m") : 0;
}

static struct link_request memo_request(const struct server_parts *parts,
					enum link_request_type type)
{
	struct cursor memo = { .at = (const uint8_t *)&parts->memo, .left = sizeof(parts->memo) };

	return (struct link_request){ type, parts->memo.history.stored_ns, memo };
}

static void note_stored(void *context, const struct history_position *position)
{
	struct server_parts *parts = context;

	pthread_mutex_lock(&parts->memo_lock);
	parts->memo.history = *position;
	remote_tell(parts->remote, memo_request(parts, LINK_STORED));
	pthread_mutex_unlock(&parts->memo_lock);
}

static void carry_metrics(void *context, struct metrics *metrics)
{
	struct server_parts *parts = context;

	metrics_continue(metrics, &parts->inherited, &parts->memo.shown);
	pthread_mutex_lock(&parts->memo_lock);
	parts->memo.shown = *metrics;
	remote_tell(parts->remote, memo_request(parts, LINK_STORED));
	pthread_mutex_unlock(&parts->memo_lock);
}

static void get_stats(void *context, struct collector_stats *stats, struct buffer *unit_times)
{
	const struct server_parts *parts = context;

	remote_get_stats(parts->remote, stats, unit_times);
}

static const char *get_trouble(void *context)
{
	const struct server_parts *parts = context;

	return remote_get_trouble(parts->remote);
}

static int open_history(struct server_parts *parts, const struct settings *settings)
{
	int r = history_new(remote_as_booker(parts->remote),
			    settings->max_memory_bytes / SERVER_MEMORY_DIVISOR, &parts->history);

	if (r < 0)
		return log_error(r, "cannot set up the history: %m");
	parts->memo.history.stored_ns = parts->greeting.stored_ns;
	history_resume(parts->history, &parts->memo.history, note_stored, parts);
	r = history_open_store(parts->history, settings->data_dir, settings->retention_ns,
			       settings->max_disk_bytes);
	if (r == 0)
		parts->memo.history = history_get_origin(parts->history);
	return r;
}

/* It waits for the windows that the collector has kept, which a push would take for a gap. */
static int resume(struct server_parts *parts)
{
	parts->stop_fd = eventfd(0, EFD_CLOEXEC);

	int r = parts->stop_fd < 0 ? -errno : captures_new(&parts->captures);

	if (r < 0)
		return log_error(r, "cannot start the server: %m");
	captures_use(parts->captures, remote_as_probing(parts->remote));

	uint64_t newest_ns = remote_ask(parts->remote, memo_request(parts, LINK_RESUME));

	r = remote_listen(parts->remote, parts->history, parts->captures, parts->stop_fd);
	if (r < 0)
		return log_error(r, "cannot start the thread that receives windows: %m");
	history_await(parts->history, newest_ns, UINT64_MAX);
	return 0;
}

static int start_pushing(struct server_parts *parts, const struct settings *settings)
{
	/* A file that has gone bad since the start holds up only the pushes. */
	int r = parts->is_first ? push_settings_check_files(&settings->push) : 0;

	if (r < 0)
		return r;

	/* An earlier server may have pushed windows that it had not stored. */
	uint64_t start_ns = parts->is_first ? history_last_slot(parts->history, 0, false).to_ns
					    : history_steady_ns();

	return pusher_new(&settings->push, parts->history, settings->data_dir, start_ns,
			  &parts->pusher);
}

static int start_http(struct server_parts *parts, const struct settings *settings)
{
	int r = members_new(parts->spawner, &parts->members);

	if (r < 0)
		return log_error(r, "cannot start the threads that look up groups: %m");

	struct server_options options = {
		.listen_fd = parts->listen_fd,
		.sock_diag_fd = take_fd(&parts->sock_diag_fd),
		.sources = { .history = parts->history,
			     .pusher = parts->pusher,
			     .spawner = parts->spawner,
			     .captures = parts->captures,
			     .allows_probes = settings->allow_probes,
			     .get_stats = get_stats,
			     .get_trouble = get_trouble,
			     .carry_metrics = carry_metrics,
			     .context = parts,
			     .source_dirs = { .paths = settings->source_dirs.items,
					      .count = settings->source_dirs.count },
			     .started_ns = parts->greeting.started_ns },
		.unsent_limit_bytes = settings->max_memory_bytes / SERVER_MEMORY_DIVISOR,
		.access = parts->guard.access,
		.members = parts->members,
		.tls = parts->guard.tls,
		.arrival_ns = SERVER_IDLE_TIMEOUT_S * NS_PER_S,
	};

	r = server_new(&options, &parts->server);
	return r < 0 ? log_error(r, "cannot start the HTTP server: %m") : 0;
}

static int start(struct server_parts *parts, const struct settings *settings)
{
	uid_t own_uid = geteuid();
	int r = confine(parts);

	if (r < 0)
		return r;
	/* After the spawner, so that no helper has the token or the key in its memory. */
	r = guard_inherit(&parts->guard, settings, own_uid, parts->guard_fd);
	fd_close(&parts->guard_fd);
	if (r < 0)
		return log_error(r, "cannot take over the token and the key: %m");
	r = open_history(parts, settings);
	if (r == 0)
		r = resume(parts);
	if (r == 0)
		r = start_pushing(parts, settings);
	if (r == 0)
		r = start_http(parts, settings);
	return r;
}

static void beat(const struct server_parts *parts)
{
	uint64_t covered_ns = history_covered_ns(parts->history);

	remote_tell(parts->remote, (struct link_request){ LINK_ALIVE, .number = covered_ns });
}

/* Serves until the order to stop. */
static int run(struct server_parts *parts)
{
	int r = -ETIME;

	while (r == -ETIME && spawner_is_alive(parts->spawner)) {
		beat(parts);
		r = server_run(parts->server, parts->stop_fd, clock_now_ns() + LINK_HEARTBEAT_NS);
	}
	if (r == -ETIME)
		return log_error(-ECHILD, "the server's dwell-spawner has been killed");
	if (r < 0)
		return log_error(r, "cannot wait for requests: %m");
	beat(parts);
	/* Before the server is freed, which waits for a render. */
	history_catch_up(parts->history, LAST_WINDOW_NS);
	return 0;
}

int server_main(int socket)
{
	struct server_parts parts = { .sock_diag_fd = -1,
				      .stop_fd = -1,
				      .memo_lock = PTHREAD_MUTEX_INITIALIZER };

	collecting_ignore_write_signals();
	collecting_tune_process();

	int r = take_greeting(&parts, socket);

	if (r < 0) {
		log_error(r, "cannot start the server: %m");
		return EXIT_FAILURE;
	}
	r = start(&parts, parts.greeting.settings);
	if (r == 0)
		r = run(&parts);
	server_free(parts.server);
	pusher_free(parts.pusher);
	history_close_store(parts.history);
	spawner_free(parts.spawner);
	/* The collector kills a server that has left, so the rest ends with the process. */
	remote_free(parts.remote);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
