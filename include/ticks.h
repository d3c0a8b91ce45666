/* How many ticks of a CPU's clock a sample stands for. It compiles for BPF and, for its tests, for
 * the host.
 *
 * A tick that comes while interrupts are off, or while the hypervisor has taken the CPU, is late,
 * and those that fall due meanwhile never come. */
#pragma once

#include <linux/types.h>

enum {
	/* The start of a run is not sampled fairly: a short one ends before the interrupt comes,
	 * and is cheaper when the tick is the next timer anyway. So each thread has an account of
	 * that time. The rest is fair, and correcting its chance errors would move weight between
	 * stacks. */
	TICKS_START_NS = 200 * 1000,
	/* The periods by which samples may run ahead of the account, and behind it. The middle is
	 * one ahead, since the time until the next sample is still to come. */
	TICKS_MOST_AHEAD = 5,
	TICKS_MOST_BEHIND = 3,
	/* More is not left to a later sample, which has its own stack and window. */
	TICKS_MOST_OWED = 20,
};

/* If a second were a whole number of ticks, a thread on a timer would get the same part of its work
 * sampled each time, or none. So the clock is a little slow, and now and then two ticks are due. */
static inline __u64 ticks_clock_period_ns(__u64 period_ns)
{
	return period_ns + period_ns / 256;
}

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

/* Returns the @ticks of a sample in the start of a run, changed if need be to keep in step with
 * @uncounted_ns: the thread's account, less such samples. */
static inline __u64 ticks_settle(__u64 ticks, __u64 period_ns, __s64 uncounted_ns)
{
	__s64 most_ns = uncounted_ns + (__s64)(TICKS_MOST_AHEAD * period_ns);
	__u64 most = most_ns > 0 ? (__u64)most_ns / period_ns : 0;
	__u64 span = TICKS_MOST_AHEAD + TICKS_MOST_BEHIND - 1;

	return ticks > most ? most : ticks + span < most ? most - span : ticks;
}

/* Adds a finished run to *@uncounted_ns. Returns the ticks that it takes from there because no
 * sample may stand for them any more. */
static inline __u64 ticks_end_run(__s64 *uncounted_ns, __u64 period_ns, __s64 run_ns)
{
	*uncounted_ns += run_ns < TICKS_START_NS ? run_ns : TICKS_START_NS;
	if (*uncounted_ns < (__s64)((TICKS_MOST_OWED + 1) * period_ns))
		return 0;

	__u64 ticks = (__u64)*uncounted_ns / period_ns - TICKS_MOST_OWED;

	*uncounted_ns -= (__s64)(ticks * period_ns);
	return ticks;
}
