/* The programs and maps of one capture. They share the walker's maps with the continuous programs,
 * and go with the capture or the process. */
#pragma once

#include "collector/kernel/programs.h"
#include "collector/probe/targets.h"

struct probe_programs {
	struct dwell_bpf *skeleton;
	struct runtime_programs *runtimes; /* set while it has @walking */
	struct walking_set walking;
	struct probe_control *control;
	bool has_multi_links; /* from Linux 6.6 on, one link holds all the uprobes of a file */
	uint32_t tally_capacity, site_count;
	struct probe_slot *slots;
	struct probe_tally *lost;
	struct map_views views;
	size_t claimed_bytes; /* of --max-memory, for its own maps */
};

struct census {
	ARRAY(struct census_record) records;
};

/* Loads what @targets need, attaching nothing. Thread-safe. Returns 0 or -errno. */
int probe_programs_new(struct programs *shared, const struct targets *targets, uint64_t id,
		       struct probe_programs **out);
void probe_programs_free(struct probe_programs *programs);
DEFINE_CLEANUP(probe_programs)

/* The sums over all CPUs. */
struct probe_slot probe_programs_sum_cpus(const struct probe_programs *programs);
/* Events that the kernel did not pass on, since they came within another tracing program. */
uint64_t probe_programs_count_misses(const struct probe_programs *programs);
/* Replaces @census with the processes as they are now. Returns 0 or -errno. */
int probe_programs_take_census(const struct probe_programs *programs, struct census *census);

/* Turns the programs to the other map. Drain once programs_flip() has outwaited them. */
void probe_programs_flip(struct probe_programs *programs);
/* What found no room comes with a key that has only the site. */
void probe_programs_drain(struct probe_programs *programs,
			  void (*handle)(void *context, const struct tally_key *key,
					 const struct tally_entry *entry),
			  void *context);
