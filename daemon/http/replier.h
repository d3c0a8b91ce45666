/* The requests that wait for their windows, and the two threads that answer them. One takes windows
 * in and answers from memory; the other answers what needs the disk. So a long query or a stuck
 * disk delays no live profile, and neither the collector nor the server waits for an answer. */
#pragma once

#include "history/history.h"
#include "http/reply.h"
#include "query/query.h"

enum {
	REPLIER_MAX_WAITING = 256
};

struct replier;

/* Fills @reply, once the history covers @hold, or without one once the capture has ended. Two can
 * run at a time. */
typedef void replier_answer_fn(struct history *history, const struct history_hold *hold,
			       const struct query *query, struct reply *reply);

struct replier_stats {
	uint64_t waiting, rendered, abandoned;
	uint64_t render_ns; /* CPU time */
};

/* A request whose windows are @patience_ns late is refused, and so is one whose profile takes more
 * than @max_reply_bytes in its format. Returns 0 or -errno. */
int replier_new(struct history *history, uint64_t patience_ns, size_t max_reply_bytes,
		struct replier **out);
/* Waits for the answers in progress. */
void replier_free(struct replier *replier);

/* Holds the span of @query from now, unless it has a capture, and takes over its contents. @client
 * is the caller's name for the request. Returns 0, or -EBUSY past REPLIER_MAX_WAITING. */
int replier_submit(struct replier *replier, replier_answer_fn *answer, struct query *query,
		   void *client);
/* Call when a capture may have ended. */
void replier_wake(struct replier *replier);
/* Forgets a request that has not been taken, and takes back its cuts. */
void replier_cancel(struct replier *replier, const void *client);

/* The descriptor is readable when there may be something to take. */
int replier_fd(const struct replier *replier);
/* Overwrites @reply and returns its client, or returns NULL if none is ready. */
void *replier_take(struct replier *replier, struct reply *reply);

void replier_get_stats(struct replier *replier, struct replier_stats *stats);
