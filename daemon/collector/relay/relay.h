/* The collector's side of link/messages.h. It hands windows and news of captures to one server
 * after another, and answers their requests. It never waits for a server, and one that has been
 * taken over gets no more than a client may ask for.
 *
 * The two functions that take a context are for any thread, and the rest for one. */
#pragma once

#include <poll.h>

#include "link/probing.h"
#include "link/schedule.h"
#include "link/stats.h"

enum {
	RELAY_FDS = 3
};

struct relay;

struct relay_options {
	struct schedule *schedule;
	size_t limit_bytes; /* for windows that are not stored */
	void (*get_stats)(void *context, struct collector_stats *stats, struct buffer *unit_times);
	const char *(*get_trouble)(void *context);
	void *context;
};

/* What the present server has made known. All zeroes for a new one. */
struct relay_signs {
	uint64_t heartbeats;
	uint64_t advances; /* heartbeats at which it had taken in all that it had at the one before
			    */
	bool is_leaving;
};

/* Call before the first window opens. Returns 0 or -errno. */
int relay_new(const struct relay_options *options, struct relay **out);
void relay_free(struct relay *relay);
DEFINE_CLEANUP(relay)
/* Until this is called, it refuses captures. */
void relay_allow_probes(struct relay *relay, struct probing *probing);

/* For the collector's options, with the relay as the context. */
void relay_publish(void *context, struct profile *window, uint64_t from_ns, uint64_t to_ns);
void relay_tell_capture(void *context, struct capture_news news);

/* What a new server starts from: the cut up to which windows are stored, and the latest memo. */
uint64_t relay_get_stored_ns(const struct relay *relay);
const struct buffer *relay_get_memo(const struct relay *relay);
/* Takes over the sockets to a new server. */
void relay_connect(struct relay *relay, int events_fd, int calls_fd);
/* Closes them, ends that server's captures, and takes back its cuts. */
void relay_disconnect(struct relay *relay);
/* Tells this server, and any later one, to store the last window and leave. */
void relay_order_stop(struct relay *relay);

/* Fills what poll() should watch, and does what poll() has then found. It returns 0, -EPIPE if the
 * server is gone, or -EPROTO if it has broken the rules; after those, disconnect. */
void relay_watch(const struct relay *relay, struct pollfd watched[RELAY_FDS]);
int relay_work(struct relay *relay, const struct pollfd watched[RELAY_FDS]);
struct relay_signs relay_get_signs(const struct relay *relay);
