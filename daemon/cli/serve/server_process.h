/* Keeps a server running: starts it, kills it if it hangs or breaks the rules, and starts another.
 * For the collector's main thread. */
#pragma once

#include "cli/guard.h"
#include "cli/settings.h"
#include "collector/relay/relay.h"
#include "helper/spawner.h"

/*   WAITING -> STARTING -> SERVING -> DYING -> WAITING, or FINISHED
 *                  `--------------------^                           */
enum server_state {
	SERVER_WAITING, /* for the time to start one */
	SERVER_STARTING,
	SERVER_SERVING,
	SERVER_DYING,    /* it has been killed, and may still hold the data directory */
	SERVER_FINISHED, /* after the order to stop, or if the first one fails to start */
};

struct server_process;

/* All must outlive the process. */
struct server_process_options {
	const struct settings *settings; /* where they were when the spawner was forked */
	struct spawner *spawner;
	struct relay *relay;
	int listen_fd;
	const struct guard *guard;
};

/* Call before there are threads. It starts no server yet. Returns 0 or -errno. */
int server_process_new(const struct server_process_options *options, struct server_process **out);
/* Kills the server, if there is one. */
void server_process_free(struct server_process *process);
DEFINE_CLEANUP(server_process)

/* Waits once, at most until @until_ns, and does what is to be done. Returns whether @other_fd is
 * readable. Logs what becomes of a server. */
bool server_process_run(struct server_process *process, int other_fd, uint64_t until_ns);
/* Has a server store the last window and leave. If there is none that answers, it starts one. */
void server_process_stop(struct server_process *process);
enum server_state server_process_get_state(const struct server_process *process);

/* Fills in what all of dwell's processes cost, and the count of restarts. */
void server_process_get_stats(struct server_process *process, struct collector_stats *stats);
