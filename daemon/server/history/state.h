/* What the files behind history.h share. */
#pragma once

#include <pthread.h>

#include "server/history/held.h"
#include "server/history/history.h"
#include "server/history/keeper.h"

struct history {
	struct booker *booker;
	size_t limit_bytes;
	int event_fd;
	struct store *store; /* or NULL */
	struct keeper *keeper;
	struct history_position origin;
	history_stored_fn *on_stored; /* or NULL */
	void *context;

	/* Held only briefly, since the collector and the server take it. */
	pthread_mutex_t lock;
	segment_list published;
	ARRAY(struct history_hold *) holds;
	struct history_stats stats;
	uint64_t covered_ns, covered_unix_ns; /* the end of the newest window taken in */
	/* The steady clock is this far ahead of CLOCK_MONOTONIC, which stops in a suspend. */
	uint64_t ahead_ns;
	uint64_t origin_ns; /* the steady clock at the start */

	/* Held while windows are merged, but never while anybody waits for the disk. */
	pthread_mutex_t memory_lock;
	struct held held;
	struct recent recent;
};

/* Returns the period of a @span of the past, given the steady clock at its end. */
struct period history_period(const struct time_span *span, uint64_t now_ns);
