#include "cli/serve/server_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/usage.h"
#include "cli/confinement.h"
#include "cli/serve/server_main.h"
#include "helper/message.h"
#include "link/messages.h"
#include "server/http/peer.h"

/* A server is looked at when a heartbeat is this late, and then again as often. Looks are counted
 * in place of time, which also passes while all of dwell is frozen. */
#define LOOK_NS (LINK_HEARTBEAT_NS + 500 * NS_PER_MS)
/* At a stop there is time for one more server, if this one does not answer at once. */
#define STOP_LOOK_NS (130 * NS_PER_MS)
/* A server that has lasted this long is replaced at once. */
#define SOUND_LIFE_NS (10 * NS_PER_S)
#define LONGEST_PAUSE_NS (30 * NS_PER_S)
#define MEASURE_INTERVAL_NS (60 * NS_PER_S)

enum {
	/* Without a heartbeat, unless it only lacks a CPU. */
	MAX_SILENT_LOOKS = 3,
	/* Looks and heartbeats without a window taken in, whatever the reason. */
	MAX_STUCK_LOOKS = 20,
};

struct server_process {
	struct server_process_options options;
	struct server_greeting greeting;
	int fds[SERVER_FDS]; /* those that every server gets */

	enum server_state state;
	struct spawned child;
	uint64_t spawned_ns;
	uint64_t due_ns; /* of the next start or look */
	struct relay_signs signs;
	unsigned silent_looks, stuck_looks;
	struct backoff backoff;
	bool has_served; /* any server has */
	bool is_stopping;
	bool is_last; /* no server comes after this one */

	uint64_t restarts;
	uint64_t past_cpu_ns, cpu_ns; /* of earlier servers, and of this one when last seen */
	uint64_t file_bytes, measured_ns;
};

int server_process_new(const struct server_process_options *options, struct server_process **out)
{
	scoped(server_process) *process = xcalloc(1, sizeof(*process));
	int *fds = process->fds;

	process->options = *options;
	process->greeting.settings = options->settings;
	process->greeting.started_ns = clock_read_ns(CLOCK_BOOTTIME);
	process->child.pidfd = -1;
	memset(fds, -1, sizeof(process->fds));
	fds[SERVER_SOCK_DIAG_FD] = peer_open_sock_diag(options->listen_fd);
	fds[SERVER_LISTEN_FD] = fcntl(options->listen_fd, F_DUPFD_CLOEXEC, 0);
	if (fds[SERVER_LISTEN_FD] < 0)
		return -errno;
	fds[SERVER_GUARD_FD] = guard_share(options->guard);
	if (fds[SERVER_GUARD_FD] < 0)
		return fds[SERVER_GUARD_FD];

	int r = memory_share(&fds[SERVER_LEDGER_FD], &fds[SERVER_STATM_FD]);

	if (r == 0)
		*out = take_ptr(process);
	return r;
}

static bool is_connected(const struct server_process *process)
{
	return process->state == SERVER_STARTING || process->state == SERVER_SERVING;
}

static void measure_cpu(struct server_process *process)
{
	if (is_connected(process))
		process->cpu_ns = MAX(process->cpu_ns, usage_cpu_ns(process->child.pid));
}

/* base/memory.h reads the server's heap by itself, but not its share of the program's pages. */
static void measure_file_pages(struct server_process *process)
{
	if (process->measured_ns && clock_now_ns() < process->measured_ns + MEASURE_INTERVAL_NS)
		return;

	uint64_t bytes = usage_read_number(process->child.pid, "smaps_rollup", "\nPss_File:") << 10;

	memory_add_outside((ssize_t)(bytes - process->file_bytes));
	process->file_bytes = bytes;
	process->measured_ns = clock_now_ns();
}

static void kill_server(struct server_process *process)
{
	measure_cpu(process);
	process->past_cpu_ns += process->cpu_ns;
	process->cpu_ns = 0;
	pidfd_send_signal(process->child.pidfd, SIGKILL, NULL, 0);
	relay_disconnect(process->options.relay);
	process->state = SERVER_DYING;
	process->due_ns = UINT64_MAX;
}

void server_process_free(struct server_process *process)
{
	if (!process)
		return;
	if (is_connected(process))
		kill_server(process);
	fd_close(&process->child.pidfd);
	for (int i = 0; i < SERVER_FDS; i++)
		fd_close(&process->fds[i]);
	free(process);
}

/* The socket is new and the message small, so this does not wait. */
static int greet(struct server_process *process, int socket, int calls_fd, int files_fd)
{
	const struct buffer *memo = relay_get_memo(process->options.relay);
	size_t fd_count = process->fds[SERVER_SOCK_DIAG_FD] < 0 ? SERVER_SOCK_DIAG_FD : SERVER_FDS;
	auto_buffer message = { 0 };
	int fds[SERVER_FDS];

	memcpy(fds, process->fds, sizeof(fds));
	fds[SERVER_CALLS_FD] = calls_fd;
	fds[SERVER_FILES_FD] = files_fd;
	process->greeting.stored_ns = relay_get_stored_ns(process->options.relay);
	buffer_append(&message, &process->greeting, sizeof(process->greeting));
	buffer_append(&message, memo->data, memo->size);
	return message_send(socket, message.data, message.size, fds, fd_count, NULL);
}

static int spawn(struct server_process *process)
{
	struct spawned *child = &process->child;
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;

	auto_close int ours = pair[0];
	auto_close int theirs = pair[1];
	auto_close int files_fd =
		confinement_start_broker(process->options.settings, process->options.spawner);

	if (files_fd < 0)
		return files_fd;

	int r = spawner_fork(process->options.spawner, "dwell-server", server_main, child);

	if (r < 0)
		return r;
	r = greet(process, child->socket, theirs, files_fd);
	if (r < 0) {
		/* Which ends the server. */
		fd_close(&child->socket);
		fd_close(&child->pidfd);
		return r;
	}
	relay_connect(process->options.relay, take_fd(&child->socket), take_fd(&ours));
	memory_count_process(child->pid);
	return 0;
}

static void plan_next_start(struct server_process *process)
{
	uint64_t now_ns = clock_now_ns();

	process->state =
		process->has_served && !process->is_last ? SERVER_WAITING : SERVER_FINISHED;
	if (now_ns > process->spawned_ns + SOUND_LIFE_NS)
		process->backoff = (struct backoff){ 0 };
	process->due_ns = now_ns;
	if (!process->is_stopping)
		process->due_ns += MIN(process->backoff.delay_ns, LONGEST_PAUSE_NS);
	process->backoff.until_ns = 0;
	backoff_fail(&process->backoff);
}

static void start_server(struct server_process *process)
{
	process->spawned_ns = clock_now_ns();
	process->is_last = process->is_stopping;

	int r = spawn(process);

	if (r < 0) {
		log_error(r, "cannot start the server's process: %m");
		plan_next_start(process);
		return;
	}
	process->restarts += process->has_served;
	process->state = SERVER_STARTING;
	process->signs = (struct relay_signs){ 0 };
	process->silent_looks = process->stuck_looks = 0;
	process->due_ns = clock_now_ns() + LOOK_NS;
}

static void give_up_on_server(struct server_process *process, const char *what)
{
	if (process->has_served)
		log_warning("dwell-server %s; collection goes on, and another is started", what);
	else
		log_error(-ECHILD, "dwell-server %s as it started", what);
	kill_server(process);
}

static void handle_break(struct server_process *process, int error)
{
	if (error == -EPROTO) {
		give_up_on_server(process, "has sent a request that makes no sense");
	} else if (!relay_get_signs(process->options.relay).is_leaving) {
		give_up_on_server(process, "has died");
	} else {
		process->is_last = process->is_stopping;
		kill_server(process);
	}
}

static void note_signs(struct server_process *process)
{
	struct relay_signs signs = relay_get_signs(process->options.relay);

	if (signs.heartbeats == process->signs.heartbeats)
		return;
	process->stuck_looks =
		signs.advances == process->signs.advances ? process->stuck_looks + 1 : 0;
	process->silent_looks = 0;
	process->signs = signs;
	process->state = SERVER_SERVING;
	process->has_served = true;
	process->due_ns = clock_now_ns() + LOOK_NS;
	measure_cpu(process);
	measure_file_pages(process);
}

static void look_at_server(struct server_process *process)
{
	process->silent_looks++;
	process->stuck_looks++;
	process->due_ns = clock_now_ns() + (process->is_stopping ? STOP_LOOK_NS : LOOK_NS);
}

static bool hangs(const struct server_process *process)
{
	/* The first one may have a large history to convert. */
	if (!process->has_served)
		return false;
	if (process->stuck_looks >= MAX_STUCK_LOOKS)
		return true;
	return process->state == SERVER_SERVING && process->silent_looks >= MAX_SILENT_LOOKS &&
	       !usage_is_runnable(process->child.pid);
}

static void tend_server(struct server_process *process)
{
	note_signs(process);
	if (clock_now_ns() >= process->due_ns)
		look_at_server(process);
	if (hangs(process))
		give_up_on_server(process, "hangs");
}

bool server_process_run(struct server_process *process, int other_fd, uint64_t until_ns)
{
	enum {
		OTHER = RELAY_FDS,
		DEATH
	};
	struct pollfd watched[] = {
		[OTHER] = { other_fd, POLLIN, 0 },
		[DEATH] = { process->state == SERVER_DYING ? process->child.pidfd : -1, POLLIN, 0 },
	};
	uint64_t now_ns = clock_now_ns(), due_ns = MIN(until_ns, process->due_ns);
	struct timespec timeout = clock_timespec(due_ns - MIN(due_ns, now_ns));

	relay_watch(process->options.relay, watched);
	ppoll(watched, COUNT_OF(watched), &timeout, NULL);

	int r = relay_work(process->options.relay, watched);

	if (r < 0) {
		handle_break(process, r);
	} else if (is_connected(process)) {
		tend_server(process);
	} else if (watched[DEATH].revents) {
		fd_close(&process->child.pidfd);
		plan_next_start(process);
	} else if (process->state == SERVER_WAITING && clock_now_ns() >= process->due_ns) {
		start_server(process);
	}
	return watched[OTHER].revents;
}

void server_process_stop(struct server_process *process)
{
	process->is_stopping = true;
	process->silent_looks = 0;
	if (process->state == SERVER_WAITING)
		process->due_ns = 0;
	else if (process->state == SERVER_SERVING)
		process->due_ns = clock_now_ns() + STOP_LOOK_NS;
	relay_order_stop(process->options.relay);
}

enum server_state server_process_get_state(const struct server_process *process)
{
	return process->state;
}

void server_process_get_stats(struct server_process *process, struct collector_stats *stats)
{
	struct spawner_usage spawned = { 0 };

	/* This fails only once the spawner is gone, and its children with it. */
	spawner_get_usage(process->options.spawner, &spawned);
	measure_cpu(process);

	/* The servers are among the spawner's children, but count as the daemon. */
	uint64_t servers_cpu_ns = process->past_cpu_ns + process->cpu_ns;
	uint64_t server_bytes = usage_memory_bytes(process->child.pid);

	stats->daemon_cpu_ns = usage_cpu_ns(getpid()) + servers_cpu_ns;
	stats->daemon_memory_bytes = usage_own_memory_bytes() + server_bytes;
	stats->helpers_cpu_ns = spawned.cpu_ns - MIN(spawned.cpu_ns, servers_cpu_ns);
	stats->helpers_memory_bytes =
		spawned.memory_bytes - MIN(spawned.memory_bytes, server_bytes);
	stats->server_restarts = process->restarts;
}
