/* The BPF programs and their maps. Nothing is pinned, so all of it goes with the process. */
#pragma once

#include "abi/maps.h"
#include "abi/probe_maps.h"
#include "base/buffer.h"
#include "collector/kernel/counts.h"
#include "collector/kernel/map_access.h"
#include "collector/kernel/options.h"
#include "collector/kernel/record_ring.h"
#include "collector/kernel/runtime_programs.h"
#include "collector/kernel/scope.h"

struct bpf_link;
struct dwell_bpf;

/* Programs and maps whose names begin so are loaded for each capture, and not otherwise. */
#define PROBE_PROGRAMS_PREFIX "dwell_p_"

struct programs {
	struct dwell_bpf *skeleton;
	struct runtime_programs runtimes;
	struct counts counts;
	int sweep_fd; /* stays open, to make room for the next one when no descriptor is left */
	size_t swept_count; /* of the threads that the latest sweep found waiting */
	uint32_t process_capacity;
	uint64_t
		count_capacity_ns; /* how long all CPUs take to fill an empty count map, at least */

	/* Maps that are also mapped here. */
	unsigned cpu_count;
	struct cpu_state *cpus;
	struct announced announced;
	struct record_ring ring;
	struct map_views views;
};

/* Loads the programs and attaches all but the CPU sampler. Logs a failure and returns -errno. */
int programs_new(const struct collector_options *options, const struct scope *scope,
		 struct programs **out);
void programs_free(struct programs *programs);
DEFINE_CLEANUP(programs)

int programs_sampler_fd(const struct programs *programs);
int programs_pool_fd(const struct programs *programs);
int programs_ring_fd(const struct programs *programs);
struct kernel_landmarks *programs_landmarks(struct programs *programs);
/* Changes whenever a CPU takes a step toward being plugged in or unplugged. */
uint64_t programs_hotplug_steps(const struct programs *programs);

/* Appends all that an iterator writes. Returns 0 or -errno. */
int programs_iterate(const struct bpf_link *link, struct buffer *output);
/* Credits unfinished waits up to @until_ns, and passes on a record for each thread. That can take
 * long, so it passes on the ring's records meanwhile. Returns 0 or -errno. */
int programs_sweep(struct programs *programs, uint64_t until_ns, record_handler_fn *handle,
		   void *context);

/* Sets a process's list of mappings, or with NULL removes it. Returns 0 or -errno. */
int programs_set_code(struct programs *programs, const struct process_key *key,
		      const struct process_code *code);

/* The sums over all CPUs, but the largest of thresholds and of longest_ns. Thread-safe. */
struct cpu_state programs_sum_cpus(const struct programs *programs);
/* Returns the highest threshold of any CPU since the previous call. */
uint64_t programs_take_peak_threshold(struct programs *programs);
/* What the kernel charges for one map, or 0 if @fd is negative. */
uint64_t programs_map_bytes(int fd);
/* What the kernel charges for the maps, but for the pool's segments. Thread-safe. */
uint64_t programs_memory_bytes(const struct programs *programs);
