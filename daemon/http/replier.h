/* The requests that wait for their windows, and the one thread that renders them. It is the
 * history's reading thread, so neither the collector nor the server ever waits for a render. */
#pragma once

#include "history/history.h"
#include "http/reply.h"
#include "query/query.h"

enum {
	REPLIER_MAX_WAITING = 256
};

struct replier;

struct replier_stats {
	uint64_t waiting, rendered, abandoned;
	uint64_t render_ns; /* CPU time */
};

/* A request whose windows are @patience_ns late is refused. Returns 0 or -errno. */
int replier_new(struct history *history, uint64_t patience_ns, struct replier **out);
/* Waits for the render in progress, if any. */
void replier_free(struct replier *replier);

/* Starts the interval of @query now and takes over its contents. @client is the caller's name for
 * the request. Returns 0, or -EBUSY past REPLIER_MAX_WAITING. */
int replier_submit(struct replier *replier, struct query *query, void *client);
/* Forgets a request that has not been taken, and takes back its cuts. */
void replier_cancel(struct replier *replier, const void *client);

/* The descriptor is readable when there may be something to take. */
int replier_fd(const struct replier *replier);
/* Overwrites @reply and returns its client, or returns NULL if none is ready. */
void *replier_take(struct replier *replier, struct reply *reply);

void replier_get_stats(struct replier *replier, struct replier_stats *stats);
