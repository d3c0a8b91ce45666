/* The HTTP server. Every connection is served by the thread that calls server_run(), and a request
 * that waits for its profile is suspended, so it holds no thread. */
#pragma once

#include "server/http/access.h"
#include "server/http/routes/routes.h"
#include "server/http/tls.h"

enum {
	SERVER_MAX_CONNECTIONS = 1024, /* past this, each new one displaces another */
	SERVER_MAX_URL_BYTES = 8192,
	SERVER_MAX_PARAMETERS = 128,
	SERVER_IDLE_TIMEOUT_S = 30,
	SERVER_PATIENCE_S = 60, /* with a window that is late */
};

struct server;

struct server_options {
	int listen_fd;    /* non-blocking; stays the caller's */
	int sock_diag_fd; /* for peer_finder_new() */
	struct route_sources sources;
	/* No large profile is sent while clients have more than this still to fetch. */
	size_t unsent_limit_bytes;
	const struct access *access;
	struct members *members;
	const struct tls *tls; /* or NULL */
	/* For all of a request to arrive, from the connection's start or its last reply. */
	uint64_t arrival_ns;
};

/* Returns 0 or -errno. */
int server_new(const struct server_options *options, struct server **out);
/* Answers waiting requests with 503 and closes all connections. */
void server_free(struct server *server);
DEFINE_CLEANUP(server)

/* Serves until @stop_fd is readable. Returns 0, -ETIME at @until_ns, or another -errno. */
int server_run(struct server *server, int stop_fd, uint64_t until_ns);
