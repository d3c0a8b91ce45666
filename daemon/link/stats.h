/* The collector's figures about itself, which the server shows at /metrics. */
#pragma once

#include <stdint.h>

#include "unwind/unwind_walk.h"

enum collector_state {
	COLLECTOR_RUNNING,
	COLLECTOR_RUNNABLE,
	COLLECTOR_BLOCKED,
	COLLECTOR_STATES
};

enum collector_map {
	COLLECTOR_MAP_COUNTS,    /* entries at the latest drain */
	COLLECTOR_MAP_PROCESSES, /* entries */
	COLLECTOR_MAP_TABLES,    /* bytes */
	COLLECTOR_MAP_RING,      /* bytes at the fullest read of the latest window */
	COLLECTOR_MAPS,
};

struct captures_stats {
	uint64_t running, probing; /* now */
	uint64_t started, over_budget;
};

struct collector_stats {
	/* Since the start. */
	uint64_t samples[COLLECTOR_STATES]; /* CPU samples, and waits that were given a stack */
	uint64_t weight_ns[COLLECTOR_STATES];
	uint64_t lost_ns[COLLECTOR_STATES]; /* the part of weight_ns that is under [lost] */
	uint64_t walks[WALK_END_COUNT];
	uint64_t walks_finished_in_userspace;
	uint64_t context_switches;
	uint64_t dropped_records; /* that found the BPF ring or a perf ring full */
	uint64_t windows;
	uint64_t helper_failures;
	uint64_t bpf_sample_ns, bpf_wait_ns, sweep_ns; /* time spent taking stacks in the kernel */
	uint64_t longest_wait_walk_ns;

	struct captures_stats captures;
	uint64_t daemon_cpu_ns, helpers_cpu_ns; /* the daemon is the collector and the servers */
	uint64_t server_restarts;

	/* Now. */
	uint64_t sampled_below_ns;
	uint64_t processes, files, stacks;
	uint64_t map_used[COLLECTOR_MAPS], map_capacity[COLLECTOR_MAPS];
	uint64_t daemon_memory_bytes, helpers_memory_bytes;
	uint64_t kernel_memory_bytes; /* BPF maps and perf rings */
};
