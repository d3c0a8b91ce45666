#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/collecting.h"
#include "cli/commands.h"
#include "cli/data_dir.h"
#include "cli/guard.h"
#include "cli/supervisor.h"
#include "collector/kernel/requirements.h"
#include "server/server.h"

/* Windows kept for requests get this fraction of --max-memory, and so do unsent replies. */
enum {
	MEMORY_SHARE_DIVISOR = 8
};

/* How long a stop waits for the open window. */
#define LAST_WINDOW_NS (1000 * NS_PER_MS)

struct daemon {
	struct spawner *spawner;
	struct guard guard;
	struct listener *listener;
	struct schedule *schedule;
	struct history *history;
	struct collector *collector;
	struct captures *captures;
	struct pusher *pusher;
	struct members *members;
	struct server *server;
	int signal_fd;
	_Atomic uint64_t progress_ns; /* when the latest window was published */
};

static void publish(void *context, struct profile *window, uint64_t from_ns, uint64_t to_ns)
{
	struct daemon *daemon = context;

	daemon->progress_ns = clock_now_ns();
	history_publish(daemon->history, window, from_ns, to_ns);
}

static void tell_capture(void *context, struct capture_news news)
{
	const struct daemon *daemon = context;

	captures_take_news(daemon->captures, news);
}

static void get_stats(void *context, struct collector_stats *stats, struct buffer *unit_times)
{
	const struct daemon *daemon = context;

	collector_get_stats(daemon->collector, stats);
	collector_print_unit_times(daemon->collector, unit_times);
}

static const char *get_trouble(void *context)
{
	const struct daemon *daemon = context;
	bool is_late = clock_now_ns() > daemon->progress_ns + SERVER_PATIENCE_S * NS_PER_S;

	return collector_get_trouble(daemon->collector)
		       ?: (is_late ? "no window has been finished for a minute" : NULL);
}

/* Comes after the spawner, so that no helper has the token or the key in its memory. */
static int load_guard(struct daemon *daemon, const struct settings *settings)
{
	auto_buffer problem = { 0 };
	int r = guard_load(&daemon->guard, settings, &problem);

	array_foreach(warning, &daemon->guard.warnings)
		log_warning("%s", *warning);
	return r < 0 ? log_error(r, "%s", problem.data) : 0;
}

static int open_listener(struct daemon *daemon, const struct settings *settings)
{
	auto_free char *name = listener_describe(&settings->listen, daemon->guard.tls);
	int r = listener_new(&settings->listen, settings->socket, &daemon->listener);

	if (r == -EADDRINUSE)
		return log_error(r,
				 "cannot listen on %s: the address is already in use; stop the "
				 "program that has it, or choose another with --listen",
				 name);
	if (r == -EPERM && settings->socket.has_group)
		return log_error(r, "cannot give %s to --socket-group: dwell's user is not in it",
				 name);
	if (r < 0)
		return log_error(r, "cannot listen on %s: %m; choose another address with --listen",
				 name);
	return 0;
}

/* Threads inherit the mask, so this comes before the first of them. */
static int watch_signals(struct daemon *daemon)
{
	sigset_t signals;

	signal(SIGPIPE, SIG_IGN);
	/* A limit on the size of files is a full disk, and no reason to end. */
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	daemon->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	return daemon->signal_fd < 0 ? log_error(-errno, "cannot watch for signals: %m") : 0;
}

static int start_collector(struct daemon *daemon, const struct settings *settings)
{
	int r = schedule_new(&daemon->schedule) ?: captures_new(&daemon->captures);

	if (r == 0)
		r = history_new(daemon->schedule, settings->max_memory_bytes / MEMORY_SHARE_DIVISOR,
				&daemon->history);
	if (r < 0)
		return log_error(r, "cannot set up the history: %m");
	r = history_open_store(daemon->history, settings->data_dir, settings->retention_ns,
			       settings->max_disk_bytes);
	if (r < 0)
		return r;

	struct collector_options options = collecting_options(settings);

	options.spawner = daemon->spawner;
	options.schedule = daemon->schedule;
	options.data_dir = settings->data_dir;
	options.publish = publish;
	options.tell_capture = tell_capture;
	options.context = daemon;
	daemon->progress_ns = clock_now_ns();
	return collector_new(&options, &daemon->collector);
}

static int start_server(struct daemon *daemon, const struct settings *settings)
{
	int r = members_new(daemon->spawner, &daemon->members);

	if (r < 0)
		return log_error(r, "cannot start the threads that look up groups: %m");

	struct server_options options = {
		.listen_fd = daemon->listener->fd,
		.sources = { .history = daemon->history,
			     .pusher = daemon->pusher,
			     .spawner = daemon->spawner,
			     .captures = daemon->captures,
			     .allows_probes = settings->allow_probes,
			     .get_stats = get_stats,
			     .get_trouble = get_trouble,
			     .context = daemon,
			     .source_dirs = { .paths = settings->source_dirs.items,
					      .count = settings->source_dirs.count },
			     .started_ns = clock_read_ns(CLOCK_BOOTTIME) },
		.unsent_limit_bytes = settings->max_memory_bytes / MEMORY_SHARE_DIVISOR,
		.access = daemon->guard.access,
		.members = daemon->members,
		.tls = daemon->guard.tls,
		.arrival_ns = SERVER_IDLE_TIMEOUT_S * NS_PER_S,
	};

	captures_use(daemon->captures, collector_get_probing(daemon->collector));
	r = server_new(&options, &daemon->server);
	return r < 0 ? log_error(r, "cannot start the HTTP server: %m") : 0;
}

static int start(struct daemon *daemon, const struct settings *settings)
{
	int r = requirements_demand(settings->allow_unsafe_kernel);

	if (r < 0)
		return r;
	r = spawner_new(&daemon->spawner);
	if (r < 0)
		return log_error(r, "cannot start the helper process: %m");
	r = watch_signals(daemon);
	if (r == 0)
		r = load_guard(daemon, settings) ?: open_listener(daemon, settings);
	if (r == 0)
		r = data_dir_prepare(settings->data_dir);
	if (r < 0)
		return r;
	collecting_tune_process();
	r = start_collector(daemon, settings);
	if (r == 0)
		r = pusher_new(&settings->push, daemon->history, settings->data_dir,
			       &daemon->pusher);
	return r ?: start_server(daemon, settings);
}

static void exit_now(int signal_number)
{
	(void)signal_number;
	/* ThreadSanitizer hooks _exit(), where it would take the unjoined threads for leaks. */
	_Exit(EXIT_SUCCESS);
}

/* A long render or a read from a stuck file system must not hold up a stop. Exiting is as clean:
 * nothing is pinned in the kernel, helpers die with the daemon, and the store is always whole. */
static void limit_time_to_stop(void)
{
	struct itimerval timer = { .it_value = { .tv_sec = 1, .tv_usec = 500000 } };

	signal(SIGALRM, exit_now);
	setitimer(ITIMER_REAL, &timer, NULL);
}

static int run(struct daemon *daemon)
{
	auto_free char *name = listener_describe(&daemon->listener->address, daemon->guard.tls);
	struct supervisor supervisor = { 0 };

	log_info("listening on %s", name);
	supervisor_ready(&supervisor, name);

	struct signalfd_siginfo received = { .ssi_signo = SIGCHLD };
	int r = 0;

	while (r == 0 && received.ssi_signo == SIGCHLD) {
		do
			r = server_run(daemon->server, daemon->signal_fd,
				       supervisor_report(&supervisor, get_trouble(daemon)));
		while (r == -ETIME);
		if (r < 0 || read(daemon->signal_fd, &received, sizeof(received)) < 0)
			return log_error(r ?: -errno, "cannot wait for requests: %m");
		/* Only a new daemon can fork another, and its service manager will start one. */
		if (received.ssi_signo == SIGCHLD && !spawner_is_alive(daemon->spawner))
			r = log_error(-ECHILD, "dwell-spawner has been killed; start dwell again");
	}
	supervisor_stopping();
	if (r == 0)
		limit_time_to_stop();
	return r;
}

int command_serve(const struct settings *settings)
{
	struct daemon daemon = { .signal_fd = -1 };
	int r = start(&daemon, settings) ?: run(&daemon);

	listener_free(daemon.listener);
	/* Before the server, which waits for a render. */
	if (r == 0)
		history_catch_up(daemon.history, LAST_WINDOW_NS);
	server_free(daemon.server);
	pusher_free(daemon.pusher);
	/* Before the collector, which can be slow to stop. */
	history_close_store(daemon.history);
	collector_free(daemon.collector);
	captures_free(daemon.captures);
	members_free(daemon.members);
	history_free(daemon.history);
	schedule_free(daemon.schedule);
	spawner_free(daemon.spawner);
	guard_clear(&daemon.guard);
	fd_close(&daemon.signal_fd);
	return r;
}
