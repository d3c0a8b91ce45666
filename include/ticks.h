/* How many ticks of a CPU's clock a sample stands for. It compiles for BPF and, for its tests, for
 * the host.
 *
 * A tick that comes while interrupts are off, or while the hypervisor has taken the CPU, is late,
 * and those that fall due meanwhile never come. */
#pragma once

#include <linux/types.h>

/* The periods by which a thread's samples may run ahead of its time on the CPU, and behind it. The
 * middle is one ahead, since the time until the next sample is still to come. */
enum {
	TICKS_MOST_AHEAD = 5,
	TICKS_MOST_BEHIND = 3,
};

/* Returns the ticks since *@counted_ns, at least 1, and moves that time on by as many periods. What
 * is rounded away thus goes to a later sample, or late ticks would lose time. */
static inline __u64 ticks_take(__u64 *counted_ns, __u64 period_ns, __u64 now_ns)
{
	__u64 from_ns = *counted_ns ?: now_ns - period_ns, until_ns = now_ns + period_ns / 4;
	__u64 ticks = until_ns > from_ns + period_ns ? (until_ns - from_ns) / period_ns : 1;

	/* A clock that is opened anew can tick early. */
	*counted_ns = from_ns > now_ns ? now_ns + period_ns : from_ns + ticks * period_ns;
	return ticks;
}

/* Of the @due ticks, returns those that fell after a thread got the CPU at @on_ns. An idle CPU
 * takes none, and the thread may have been woken by the very interrupt that brought the latest of
 * those. */
static inline __u64 ticks_of_thread(__u64 due, __u64 period_ns, __u64 on_ns, __u64 now_ns)
{
	__u64 from_ns = on_ns + period_ns / 8;
	__u64 possible = from_ns > now_ns ? 1 : (now_ns - from_ns) / period_ns + 1;

	return due < possible ? due : possible;
}

/* Returns @ticks, changed if need be to keep in step with @uncounted_ns: the thread's time on the
 * CPU, less its samples. Runs of microseconds are not sampled fairly: they end before the interrupt
 * comes, and are cheaper when the tick is the next timer anyway. */
static inline __u64 ticks_settle(__u64 ticks, __u64 period_ns, __s64 uncounted_ns)
{
	__s64 most_ns = uncounted_ns + (__s64)(TICKS_MOST_AHEAD * period_ns);
	__u64 most = most_ns > 0 ? (__u64)most_ns / period_ns : 0;
	__u64 span = TICKS_MOST_AHEAD + TICKS_MOST_BEHIND - 1;

	return ticks > most ? most : ticks + span < most ? most - span : ticks;
}
