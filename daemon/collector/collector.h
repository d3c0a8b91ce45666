/* Collection, from the kernel to closed windows with names. It runs on a thread of its own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "collector/probe/capture.h"
#include "collector/wait/unit_times.h"
#include "helper/spawner.h"
#include "link/schedule.h"
#include "profile/profile.h"
#include "unwind/unwind_walk.h"

struct collector;

struct collector_options {
	struct spawner *spawner;
	struct schedule *schedule;
	const char *data_dir;
	const char *idle_rules; /* the path of the user's own, or NULL */

	unsigned frequency_hz;
	double offcpu_budget; /* a share of each CPU: 0.005 is 0.5% */
	double probe_budget;  /* a share of one CPU, for each capture */
	uint64_t max_memory_bytes;
	bool allow_unsafe_kernel, jvm_attach;

	/* The scope is the union of these, or the whole PID namespace if there are none. */
	const char *const *cgroups;
	size_t cgroup_count;
	const pid_t *pids;
	size_t pid_count;

	/* Receives each closed window, in order, on the collector's thread, and must not block.
	 * It lies between the cuts due at @from_ns and @to_ns, and belongs to the callee. */
	void (*publish)(void *context, struct profile *window, uint64_t from_ns, uint64_t to_ns);
	void *context;
};

enum {
	COLLECTOR_MAX_CGROUPS = 64,
	COLLECTOR_MAX_PIDS = 1024,
	COLLECTOR_MAX_FREQUENCY_HZ = 10000,
	COLLECTOR_MIN_MEMORY_BYTES = 32 << 20,
};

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
	struct unit_times *unit_times; /* the collector's own, which goes on counting */

	struct captures_stats captures;

	/* Now. */
	uint64_t sampled_below_ns;
	uint64_t processes, files, stacks;
	uint64_t map_used[COLLECTOR_MAPS], map_capacity[COLLECTOR_MAPS];
	uint64_t kernel_memory_bytes; /* BPF maps and perf rings */
};

/* Loads and attaches the BPF programs and starts collecting. On failure it logs one line that
 * names the cause and the fix, and returns -errno. @options need not outlive the call. */
int collector_new(const struct collector_options *options, struct collector **out);
/* Stops collecting, ends the spawner's helpers, and leaves nothing in the kernel. */
void collector_free(struct collector *collector);
DEFINE_CLEANUP(collector)

struct captures *collector_get_captures(const struct collector *collector);

/* Thread-safe. */
void collector_get_stats(struct collector *collector, struct collector_stats *stats);
/* Returns NULL while all is well, else why collection has stalled. Thread-safe. */
const char *collector_get_trouble(struct collector *collector);
