/* The time of all threads since the start, by unit, state, reason and idleness, for /metrics. It
 * has the same figures as the profiles. Thread-safe. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

enum {
	/* Further units share one. A unit leaves after ten minutes without a thread. */
	UNIT_TIMES_MAX_UNITS = 200
};

#define UNIT_TIMES_OTHERS "[other]"

struct unit_times;

struct unit_times *unit_times_new(void);
void unit_times_free(struct unit_times *times);
DEFINE_CLEANUP(unit_times)

void unit_times_add(struct unit_times *times, const struct profile *window);
/* Appends the series of the metric @name in Prometheus's text format. */
void unit_times_print(struct unit_times *times, const char *name, struct buffer *text);
