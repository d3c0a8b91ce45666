/* The open connections, and how long each may take to send its next request. libmicrohttpd's own
 * timeout starts again with every byte, so a slow client could keep its place for ever. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

#define ARRIVALS_NEVER UINT64_MAX

struct arrival {
	int socket;
	bool is_surplus; /* open only to be told that there is no room */
	uint64_t deadline_ns;
};

/* Starts as all zeroes, and holds no memory while it is empty. */
struct arrivals {
	ARRAY(struct arrival *) list;
	size_t surplus_count;
	uint64_t next_ns; /* no deadline is earlier */
};

/* The result has no deadline, and holds until it is removed. */
struct arrival *arrivals_add(struct arrivals *arrivals, int socket, bool is_surplus);
void arrivals_remove(struct arrivals *arrivals, struct arrival *arrival);
void arrivals_set_deadline(struct arrivals *arrivals, struct arrival *arrival,
			   uint64_t deadline_ns);
/* Shuts down the sockets of those that are late, so that their owner closes them. */
void arrivals_expire(struct arrivals *arrivals, uint64_t now_ns);
