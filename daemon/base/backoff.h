/* When to try again what has failed for a reason that may pass. All zeroes has not failed. */
#pragma once

#include <stdbool.h>
#include <sys/param.h>

#include "base/clock.h"

struct backoff {
	uint64_t until_ns, delay_ns;
};

static inline bool backoff_has_failed(const struct backoff *backoff)
{
	return backoff->delay_ns;
}

static inline bool backoff_is_waiting(const struct backoff *backoff)
{
	return backoff_has_failed(backoff) && clock_now_ns() < backoff->until_ns;
}

/* Failures during the wait are those of tries that began before it, and do not lengthen it. */
static inline void backoff_fail(struct backoff *backoff)
{
	if (backoff_is_waiting(backoff))
		return;
	backoff->delay_ns = MIN(MAX(2 * backoff->delay_ns, NS_PER_S), 600 * NS_PER_S);
	backoff->until_ns = clock_now_ns() + backoff->delay_ns;
}
