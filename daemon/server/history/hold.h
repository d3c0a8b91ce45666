/* A request's claim on the history. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "server/history/time_span.h"

/* A stretch of time by one of two clocks. The steady one is never set and runs on across restarts,
 * so it orders all windows; the wall clock is the one that people ask by. */
struct period {
	uint64_t from_ns, to_ns;
	bool is_unix;
};

struct history_hold {
	/* The cuts that it has booked, or 0. Only a hold on the coming seconds has the first. */
	uint64_t from_ns, to_ns;
	uint64_t due_ns;        /* when its last window should be there */
	uint32_t needed_labels; /* LABEL_BIT()s that are the last to be shed */
	bool is_instant;
	struct time_span asked;
	struct period period; /* what a window must overlap */
};

static inline bool period_overlaps(const struct period *period, uint64_t from_ns, uint64_t to_ns)
{
	return to_ns > period->from_ns && from_ns < period->to_ns;
}
