/* One perf event for each CPU. Its clock runs the sampler, and its ring reports execs and new
 * executable mappings, of every process, even those that are gone by the time it is read. */
#pragma once

#include "collector/kernel/programs.h"
#include "collector/kernel/timeline.h"

struct clocks;

/* Registers each ring with @epoll_fd. Logs a failure and returns -errno. */
int clocks_new(const struct collector_options *options, const struct programs *programs,
	       int epoll_fd, struct clocks **out);
void clocks_free(struct clocks *clocks);

/* Returns the number of records that the kernel has had to drop since the previous call. */
uint64_t clocks_read(struct clocks *clocks, struct timeline *timeline);
/* Reopens the events of CPUs that have been plugged in. */
void clocks_revive(struct clocks *clocks, struct timeline *timeline, uint64_t now_ns);
/* Gives new intervals to the clocks that have had theirs long enough: see ticks.h. Returns when to
 * call it again, or UINT64_MAX if no CPU is busy. */
uint64_t clocks_vary(struct clocks *clocks, uint64_t now_ns);
uint64_t clocks_memory_bytes(const struct clocks *clocks);
