/* The requests that wait for their windows, and the threads that answer them. One takes windows in.
 * The others are in two lanes: one answers from memory, and one what needs the disk, so a stuck
 * disk delays no live profile. turns.h shares each lane among its queries. Neither the collector
 * nor the server waits for an answer. */
#pragma once

#include "server/history/history.h"
#include "server/http/reply.h"
#include "server/query/query.h"

enum {
	REPLIER_MAX_WAITING = 256
};

struct replier;

/* Fills @reply, once the history covers @hold, or without one once the capture has ended. Several
 * can run at a time. One that is interrupted (base/interrupt.h) may be called again. */
typedef void replier_answer_fn(struct history *history, const struct history_hold *hold,
			       const struct query *query, struct reply *reply);

struct replier_stats {
	uint64_t waiting, rendered, abandoned, displaced;
	uint64_t render_ns; /* CPU time */
};

/* A request whose windows are @patience_ns late is refused, and so is one whose profile takes more
 * than @max_reply_bytes in its format. Returns 0 or -errno. */
int replier_new(struct history *history, uint64_t patience_ns, size_t max_reply_bytes,
		struct replier **out);
/* Interrupts the answers in progress, and waits for them. */
void replier_free(struct replier *replier);

/* Holds the span of @query from now, unless it has a capture or reads files, and takes over its
 * contents. @client is the caller's name for the request. Past REPLIER_MAX_WAITING another request
 * is refused in its favour, or else it returns -EBUSY. */
int replier_submit(struct replier *replier, replier_answer_fn *answer, struct query *query,
		   void *client, uint64_t peer_id);
void replier_refuse_for_room(struct reply *reply);
/* Call when a capture may have ended. */
void replier_wake(struct replier *replier);
/* Forgets a request that has not been taken, stops the work on it, and takes back its cuts. */
void replier_cancel(struct replier *replier, const void *client);

/* The descriptor is readable when there may be something to take. */
int replier_fd(const struct replier *replier);
/* Overwrites @reply and returns its client, or returns NULL if none is ready. */
void *replier_take(struct replier *replier, struct reply *reply);

void replier_get_stats(struct replier *replier, struct replier_stats *stats);
