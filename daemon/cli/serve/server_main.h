/* The server's process: HTTP, queries, the history and pushes. The spawner forks it, so it has the
 * settings in its memory and nothing of the collector. */
#pragma once

#include "cli/settings.h"

/* Windows kept for requests get this fraction of --max-memory. So do unsent replies, and the
 * windows that the collector keeps until they are stored. */
enum {
	SERVER_MEMORY_DIVISOR = 8
};

/* The descriptors that come with the greeting. */
enum {
	SERVER_CALLS_FD,
	SERVER_FILES_FD, /* to this server's file broker */
	SERVER_GUARD_FD, /* for guard_inherit() */
	SERVER_LISTEN_FD,
	SERVER_LEDGER_FD, /* these two are for memory_join() */
	SERVER_STATM_FD,
	SERVER_SOCK_DIAG_FD, /* left out if there is none */
	SERVER_FDS,
};

/* The first message to a server. The memo of the one before it follows. */
struct server_greeting {
	const struct settings *settings;
	uint64_t started_ns; /* of the collector, by CLOCK_BOOTTIME */
	uint64_t stored_ns;  /* the cut up to which the collector knows windows to be stored */
};

/* For spawner_fork(). After the greeting, @socket carries the events of link/messages.h. */
int server_main(int socket);
