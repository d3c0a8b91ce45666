/* The memory of the pool: a BPF array for each segment, since the kernel allocates an array whole.
 *
 * The programs find a segment in an array of maps. Changing that waits for every CPU, so a thread
 * of its own does it. User space can use a segment at once; until the programs see it too, they
 * leave the walks that need it to user space. */
#pragma once

#include "base/jobs.h"
#include "collector/process/pool.h"

struct pool_array {
	int fd;
	uint64_t *words; /* NULL if there is no map */
	bool is_in_pool;
	unsigned job_count;
};

struct segments {
	int outer_fd;      /* the array of maps, which stays the caller's */
	struct jobs *jobs; /* with one thread */
	ARRAY(struct pool_array) all;
};

struct pool_source segments_as_source(struct segments *segments);
/* Call once the jobs have ended. */
void segments_clear(struct segments *segments);
