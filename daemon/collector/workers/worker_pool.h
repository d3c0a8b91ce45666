/* Shares out one amount of memory among all workers, and keeps a few that were costly to start.
 * Thread-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "helper/helper.h"

struct worker_pool;

struct worker {
	struct helper *helper;
	size_t memory_bytes;  /* that it may allocate */
	size_t claimed_bytes; /* of --max-memory */
	uint64_t key, parked_ns;
	uint64_t open_file; /* the inode stamp of a file that it holds open, or 0 */
};

struct worker_pool *worker_pool_new(struct spawner *spawner, size_t memory_bytes);
/* No worker may be out. */
void worker_pool_free(struct worker_pool *pool);

/* Starts a worker once @memory_bytes are free. Parked workers give way; busy ones are waited for.
 * If the rest of dwell leaves less than that, the worker gets what is left.
 * Returns 0, -ETIMEDOUT after @patience_ns, or another -errno. */
int worker_pool_start(struct worker_pool *pool, size_t memory_bytes, uint64_t patience_ns,
		      struct worker *worker);
/* Takes out the worker that was parked under @key, if there is one. It may have ended since. */
bool worker_pool_resume(struct worker_pool *pool, uint64_t key, struct worker *worker);

/* A worker goes back by one of these. */
void worker_pool_end(struct worker_pool *pool, const struct worker *worker);
void worker_pool_park(struct worker_pool *pool, const struct worker *worker, uint64_t key);

/* Ends the parked workers that hold this file open. */
void worker_pool_release_file(struct worker_pool *pool, uint64_t inode_stamp);
/* Ends the workers that were parked before @time_ns. */
void worker_pool_expire(struct worker_pool *pool, uint64_t time_ns);
