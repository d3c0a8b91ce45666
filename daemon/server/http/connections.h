/* The open connections, and which of them must go: one that is slow to send its request, and one
 * whose place or memory another client needs. libmicrohttpd's own timeout starts again with every
 * byte, so a slow client could keep both for ever.
 *
 * To drop a connection is to shut its socket down. Its owner sees that, closes it and removes it.
 */
#pragma once

#include "base/array.h"
#include "base/clock.h"
#include "server/http/peer.h"

#define CONNECTIONS_NEVER UINT64_MAX
/* How long a client may fetch nothing of a reply whose memory is needed. */
#define CONNECTIONS_STALL_NS (2 * NS_PER_S)

enum connection_phase {
	CONNECTION_ASKING,   /* its next request has yet to arrive, or to be let in */
	CONNECTION_WAITING,  /* for its profile; such are few, and never dropped */
	CONNECTION_FETCHING, /* its reply */
	CONNECTION_DROPPED,
};

struct connection {
	int socket;
	struct peer peer;
	enum connection_phase phase;
	uint64_t since_ns;   /* when the phase began */
	size_t unsent_bytes; /* what its reply holds */
};

/* Starts as all zeroes but for the patience, and holds no memory while it is empty. */
struct connections {
	uint64_t patience_ns; /* with a request that arrives, and a reply whose memory is needed */

	ARRAY(struct connection *) list;
	size_t open_count; /* without the dropped ones */
	size_t unsent_bytes;
	uint64_t next_ns; /* no request is late before this */
};

/* The result is asking, and holds until it is removed. */
struct connection *connections_add(struct connections *connections, int socket, struct peer peer,
				   uint64_t now_ns);
void connections_remove(struct connections *connections, struct connection *connection);
/* Does nothing to one that is dropped. */
void connections_set_phase(struct connections *connections, struct connection *connection,
			   enum connection_phase phase, size_t unsent_bytes, uint64_t now_ns);

/* Drops those whose requests are late. */
void connections_expire(struct connections *connections, uint64_t now_ns);
/* Drops one, and returns whether there was any. Of the connections that have the same peer and
 * phase, it takes the largest group, and of that the oldest. So a flood displaces only itself. */
bool connections_drop_one(struct connections *connections);
/* Drops those that are slow to fetch their replies, until the others' take at most @limit_bytes.
 * Returns how many. */
size_t connections_drop_slow_fetchers(struct connections *connections, size_t limit_bytes,
				      uint64_t now_ns);
