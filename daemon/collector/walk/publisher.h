/* Keeps the kernel's lists of mappings in step with the processes whose threads it has to walk. */
#pragma once

#include "collector/kernel/programs.h"
#include "collector/process/loader.h"
#include "collector/runtimes/runtime.h"

struct publisher {
	struct programs *programs;
	struct processes *processes;
	struct runtimes *runtimes;
	struct pool *pool;
	uint64_t last_serial;
	size_t published_count;
};

/* Publishes the processes that have changed. */
void publisher_update(struct publisher *publisher);
/* Rebuilds every list, after tables have moved or left the pool, or to let the pool shrink. */
void publisher_update_all(struct publisher *publisher);
