/* What a collector is started with. Its lowest parts read them too, so they lie below those. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "helper/spawner.h"
#include "link/probing.h"
#include "link/schedule.h"

struct collector_options {
	struct spawner *spawner;
	struct schedule *schedule;
	const char *data_dir;
	const char *idle_rules; /* the path of the user's own, or NULL */

	unsigned frequency_hz;
	double offcpu_budget; /* a share of each CPU: 0.005 is 0.5% */
	double probe_budget;  /* a share of one CPU, for each capture */
	uint64_t max_memory_bytes;
	bool allow_unsafe_kernel, may_attach;
	bool preloads_runtimes; /* at the start, and not with the first process of each */

	/* The scope is the union of these, or the whole PID namespace if there are none. */
	const char *const *cgroups;
	size_t cgroup_count;
	const pid_t *pids;
	size_t pid_count;

	/* Receives each closed window, in order, on the collector's thread, and must not block.
	 * It lies between the cuts due at @from_ns and @to_ns, and belongs to the callee. */
	void (*publish)(void *context, struct profile *window, uint64_t from_ns, uint64_t to_ns);
	/* Receives each change of a capture's state. */
	capture_news_fn *tell_capture;
	void *context; /* of both */
};

enum {
	COLLECTOR_MAX_CGROUPS = 64,
	COLLECTOR_MAX_PIDS = 1024,
	COLLECTOR_MAX_FREQUENCY_HZ = 10000,
	COLLECTOR_MIN_MEMORY_BYTES = 32 << 20,
};
