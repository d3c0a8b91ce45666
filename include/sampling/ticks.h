/* How many periods of --frequency a CPU sample stands for. It compiles for BPF and, for its tests,
 * for user space.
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

/* One for each CPU. A fixed interval would keep step with some program's rounds, and sample the
 * same part of each. So the daemon restarts the clock of a busy CPU again and again, with a new
 * one. */
struct ticks_clock {
	/* The daemon writes these after a restart. */
	__u64 interval_ns, started_ns;
	__u64 skipped_ns; /* from the last tick to the restart; the next sample clears it */

	__u64 counted_ns; /* samples stand for the time up to here */
};

/* Returns from two thirds of @period_ns up to all of it. With a longer interval there would be
 * fewer stacks than periods; with a shorter one, the ticks that are too many take none. */
static inline __u64 ticks_choose_interval(__u64 period_ns, __u32 random)
{
	return period_ns - (period_ns / 3 * random >> 32);
}

static inline void ticks_note_restart(struct ticks_clock *clock, __u64 interval_ns, __u64 now_ns)
{
	clock->skipped_ns =
		clock->interval_ns ? (now_ns - clock->started_ns) % clock->interval_ns : 0;
	clock->interval_ns = interval_ns;
	clock->started_ns = now_ns;
}

/* The first tick after a restart also stands for the time that the restart has skipped. */
static inline __u64 ticks_take_skipped_ns(struct ticks_clock *clock, __u64 interval_ns,
					  __u64 now_ns)
{
	__u64 skipped_ns = clock->skipped_ns, usual_ns = clock->counted_ns + interval_ns;

	clock->skipped_ns = 0;
	if (now_ns - clock->started_ns > interval_ns + interval_ns / 2 || now_ns < usual_ns)
		return 0;
	return skipped_ns < now_ns - usual_ns ? skipped_ns : now_ns - usual_ns;
}

/* Returns the time that a sample stands for, if its thread got the CPU at @on_ns: an interval for
 * each tick since the previous sample that fell in that run, and at least one. */
static inline __u64 ticks_take_ns(struct ticks_clock *clock, __u64 on_ns, __u64 now_ns)
{
	__u64 interval_ns = clock->interval_ns;

	if (!interval_ns)
		return 0;

	__u64 skipped_ns = ticks_take_skipped_ns(clock, interval_ns, now_ns);
	__u64 from_ns = clock->counted_ns + skipped_ns, until_ns = now_ns + interval_ns / 4;
	__u64 due = until_ns > from_ns + interval_ns ? (until_ns - from_ns) / interval_ns : 1;
	/* An idle CPU takes no samples, and the thread may have been woken by the very interrupt
	 * that brought the latest of those ticks. */
	__u64 run_from_ns = on_ns + skipped_ns + interval_ns / 8;
	__u64 possible = run_from_ns > now_ns ? 1 : (now_ns - run_from_ns) / interval_ns + 1;

	if (due > possible || from_ns > now_ns) {
		clock->counted_ns = now_ns;
		return skipped_ns + (due < possible ? due : possible) * interval_ns;
	}
	/* What is rounded away goes to a later sample, or late ticks would lose time. */
	clock->counted_ns = from_ns + due * interval_ns;
	return skipped_ns + due * interval_ns;
}

/* A sample weighs whole periods. Returns those for @weight_ns, perhaps none, and keeps what it
 * rounds off in the thread's *@spare_ns, so that the total stays within a period or two. Rounding
 * by that rest alone would again keep step with a program's rounds, so it only tilts the odds. */
static inline __u64 ticks_round(__s64 *spare_ns, __u64 period_ns, __u64 weight_ns, __u32 random)
{
	__s64 drawn_ns = (__s64)(weight_ns + (period_ns * random >> 32)) + (*spare_ns >> 2);
	__u64 ticks = drawn_ns > 0 ? (__u64)drawn_ns / period_ns : 0;

	*spare_ns += (__s64)(weight_ns - ticks * period_ns);
	return ticks;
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
