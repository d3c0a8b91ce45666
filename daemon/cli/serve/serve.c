/* `dwell serve`. This process is the collector, and its main thread keeps a server running. */
#include <errno.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/collecting.h"
#include "cli/commands.h"
#include "cli/confinement.h"
#include "cli/data_dir.h"
#include "cli/guard.h"
#include "cli/serve/server_main.h"
#include "cli/serve/server_process.h"
#include "cli/supervisor.h"
#include "collector/kernel/requirements.h"

#define LATE_WINDOW_NS (60 * NS_PER_S)

struct daemon {
	struct spawner *spawner;
	struct guard guard;
	struct listener *listener;
	struct schedule *schedule;
	struct relay *relay;
	struct collector *collector;
	struct server_process *server;
	int signal_fd;
	_Atomic uint64_t progress_ns; /* when the latest window was published */
};

static void publish(void *context, struct profile *window, uint64_t from_ns, uint64_t to_ns)
{
	struct daemon *daemon = context;

	daemon->progress_ns = clock_now_ns();
	relay_publish(daemon->relay, window, from_ns, to_ns);
}

static void tell_capture(void *context, struct capture_news news)
{
	const struct daemon *daemon = context;

	relay_tell_capture(daemon->relay, news);
}

static void get_stats(void *context, struct collector_stats *stats, struct buffer *unit_times)
{
	const struct daemon *daemon = context;

	collector_get_stats(daemon->collector, stats);
	collector_print_unit_times(daemon->collector, unit_times);
	server_process_get_stats(daemon->server, stats);
}

static const char *get_trouble(void *context)
{
	const struct daemon *daemon = context;
	const char *trouble = collector_get_trouble(daemon->collector);

	if (!trouble && clock_now_ns() > daemon->progress_ns + LATE_WINDOW_NS)
		return "no window has been finished for a minute";
	return trouble;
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

	collecting_ignore_write_signals();
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	daemon->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	return daemon->signal_fd < 0 ? log_error(-errno, "cannot watch for signals: %m") : 0;
}

static int prepare_for_server(struct daemon *daemon, const struct settings *settings)
{
	int r = schedule_new(&daemon->schedule);

	if (r < 0)
		return log_error(r, "cannot set up the schedule of windows: %m");

	struct relay_options relay = { daemon->schedule,
				       settings->max_memory_bytes / SERVER_MEMORY_DIVISOR,
				       get_stats, get_trouble, daemon };

	r = relay_new(&relay, &daemon->relay);
	if (r < 0)
		return log_error(r, "cannot set up the link to the server: %m");

	struct server_process_options server = { settings, daemon->spawner, daemon->relay,
						 daemon->listener->fd, &daemon->guard };

	r = server_process_new(&server, &daemon->server);
	return r < 0 ? log_error(r, "cannot set up what the server inherits: %m") : 0;
}

static int start_collector(struct daemon *daemon, const struct settings *settings)
{
	struct collector_options options = collecting_options(settings);

	options.spawner = daemon->spawner;
	options.schedule = daemon->schedule;
	options.data_dir = settings->data_dir;
	options.publish = publish;
	options.tell_capture = tell_capture;
	options.context = daemon;
	daemon->progress_ns = clock_now_ns();

	int r = collector_new(&options, &daemon->collector);

	if (r == 0 && settings->allow_probes)
		relay_allow_probes(daemon->relay, collector_get_probing(daemon->collector));
	return r;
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
	r = confinement_limit_collector(settings, daemon->spawner);
	if (r < 0)
		return r;
	r = prepare_for_server(daemon, settings);
	return r < 0 ? r : start_collector(daemon, settings);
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

/* Returns 1 for a signal to stop, 0 to go on, or -errno. */
static int take_signal(const struct daemon *daemon)
{
	struct signalfd_siginfo received;

	if (read(daemon->signal_fd, &received, sizeof(received)) < 0)
		return log_error(-errno, "cannot read a signal: %m");
	if (received.ssi_signo != SIGCHLD)
		return 1;
	/* This thread asks the spawner too, and no window is stored while it waits. */
	if (received.ssi_code == CLD_STOPPED)
		spawner_continue(daemon->spawner);
	/* Only a new daemon can fork another, and its service manager will start one. */
	if (!spawner_is_alive(daemon->spawner))
		return log_error(-ECHILD, "dwell-spawner has been killed; start dwell again");
	return 0;
}

/* Returns 0 at a signal to stop, or -errno. */
static int run(struct daemon *daemon)
{
	auto_free char *name = listener_describe(&daemon->listener->address, daemon->guard.tls);
	struct supervisor supervisor = { 0 };
	uint64_t report_ns = UINT64_MAX;
	int r = 0;

	while (r == 0) {
		if (server_process_run(daemon->server, daemon->signal_fd, report_ns))
			r = take_signal(daemon);

		enum server_state state = server_process_get_state(daemon->server);

		if (state == SERVER_FINISHED)
			return -ECHILD;
		if (state == SERVER_SERVING && !supervisor.address) {
			log_info("listening on %s", name);
			supervisor_ready(&supervisor, name);
			report_ns = 0;
		}
		if (clock_now_ns() >= report_ns)
			report_ns = supervisor_report(
				&supervisor, state == SERVER_SERVING ? get_trouble(daemon)
								     : "no server is running");
	}
	supervisor_stopping();
	return MIN(r, 0);
}

static void stop_server(struct server_process *server)
{
	limit_time_to_stop();
	server_process_stop(server);
	while (server_process_get_state(server) != SERVER_FINISHED)
		server_process_run(server, -1, UINT64_MAX);
}

int command_serve(const struct settings *settings)
{
	struct daemon daemon = { .signal_fd = -1 };
	int r = start(&daemon, settings) ?: run(&daemon);

	listener_free(daemon.listener);
	if (r == 0)
		stop_server(daemon.server);
	server_process_free(daemon.server);
	collector_free(daemon.collector);
	relay_free(daemon.relay);
	schedule_free(daemon.schedule);
	spawner_free(daemon.spawner);
	guard_clear(&daemon.guard);
	fd_close(&daemon.signal_fd);
	return r;
}
