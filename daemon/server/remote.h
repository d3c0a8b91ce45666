/* The collector as a server in another process sees it: the server's side of link/messages.h.
 * Thread-safe. A call waits for the collector's main thread, and ends the process if that is gone.
 */
#pragma once

#include "link/captures.h"
#include "link/messages.h"
#include "link/stats.h"
#include "server/history/history.h"

struct remote;

/* Takes over the two sockets. */
struct remote *remote_new(int events_fd, int calls_fd) __attribute__((returns_nonnull));
/* Starts the thread that hands events to @history and @captures, and writes to the eventfd @stop_fd
 * at the order to stop. All must outlive @remote. Returns 0 or -errno. */
int remote_listen(struct remote *remote, struct history *history, struct captures *captures,
		  int stop_fd);
/* Tells the collector that this server is leaving on purpose. */
void remote_free(struct remote *remote);

struct booker *remote_as_booker(struct remote *remote);
struct probing *remote_as_probing(struct remote *remote);

/* For a request that has no reply, and for one whose reply is a number. */
void remote_tell(struct remote *remote, struct link_request request);
uint64_t remote_ask(struct remote *remote, struct link_request request);

void remote_get_stats(struct remote *remote, struct collector_stats *stats,
		      struct buffer *unit_times);
/* Returns NULL while all is well, else a constant that says why collection has stalled. */
const char *remote_get_trouble(struct remote *remote);
