/* For workloads whose CPU time is compared with a profile's. */
#pragma once

#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "workload.h"

/* Advances while this thread has a CPU that the hypervisor has taken away. perf's clock for a task
 * counts that time, and the CPU clock does not. It stands still where perf is closed to the user.
 */
static inline long stolen_ns(void)
{
	static __thread int fd, owner;
	struct perf_event_attr task_clock = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(task_clock),
					      .config = PERF_COUNT_SW_TASK_CLOCK };
	long held_ns;

	if (owner != gettid())
		fd = (int)syscall(SYS_perf_event_open, &task_clock, 0, -1, -1,
				  PERF_FLAG_FD_CLOEXEC);
	owner = gettid();
	return read(fd, &held_ns, sizeof(held_ns)) > 0 ? held_ns - cpu_ns() : 0;
}

/* The two clocks also differ a little at each switch, in either direction. */
static inline long stolen_since(long start_ns)
{
	long difference_ns = stolen_ns() - start_ns;

	return difference_ns > 0 ? difference_ns : 0;
}
