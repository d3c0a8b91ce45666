#include "base/log.h"
#include "base/memory.h"
#include "base/usage.h"
#include "collector/pipeline.h"

/* Reading smaps takes milliseconds. */
#define MEASURE_INTERVAL_NS (60 * NS_PER_S)
#define NEAR_MEASURE_INTERVAL_NS NS_PER_S
#define WARNING_INTERVAL_NS (3600 * NS_PER_S)

enum {
	/* The spawner, the readers, the BPF programs, and code that has yet to be paged in. */
	UNMEASURED_BYTES = 3 << 20,
	/* A cut gives each sleeper two lengths and a waker, which must not bring on the next cut.
	 */
	WINDOW_BYTES_PER_THREAD = 8 << 10,
};

static void measure_outside(const struct pipeline *pipeline)
{
	uint64_t file_bytes = usage_own_file_bytes();

	/* Without a descriptor to spare nothing can be read, and the last figure stands. */
	if (file_bytes)
		memory_set_outside(programs_memory_bytes(pipeline->programs) +
				   clocks_memory_bytes(pipeline->clocks) + file_bytes +
				   UNMEASURED_BYTES);
}

/* The pool may have whatever the other parts leave, up to just below where their shares shrink.
 * Workers' claims do not count: they pass, and the rest of the limit is for them. */
static void limit_pool(struct pool *pool)
{
	size_t limit_bytes = memory_limit_bytes(), used_bytes = memory_used_bytes();
	size_t others_bytes = used_bytes - MIN(used_bytes, pool_size_bytes(pool));
	size_t ceiling_bytes = limit_bytes / 16 * 9;
	size_t free_bytes = ceiling_bytes - MIN(ceiling_bytes, others_bytes);

	pool_set_limit(pool, MAX(free_bytes, limit_bytes / 16));
}

void pipeline_watch_memory(struct pipeline *pipeline, uint64_t now_ns)
{
	bool is_near = memory_room_bytes() < memory_limit_bytes() / 2;
	uint64_t interval_ns = is_near ? NEAR_MEASURE_INTERVAL_NS : MEASURE_INTERVAL_NS;

	if (!pipeline->measured_ns || now_ns > pipeline->measured_ns + interval_ns) {
		pipeline->measured_ns = now_ns;
		measure_outside(pipeline);
	}
	limit_pool(&pipeline->pool);
	if (memory_is_tight() && now_ns >= pipeline->next_warning_ns) {
		pipeline->next_warning_ns = now_ns + WARNING_INTERVAL_NS;
		log_warning("memory is near its limit, so dwell keeps less detail, and all totals; "
			    "raise --max-memory for more");
	}
}

/* Each window has entries for every thread, so cutting it early would make no room for those. */
size_t pipeline_window_bytes(const struct pipeline *pipeline)
{
	size_t limit_bytes = pipeline->options.max_memory_bytes;
	size_t wanted_bytes = pipeline->sleepers.by_tid.count * WINDOW_BYTES_PER_THREAD;

	return memory_allowance(MAX(limit_bytes / 16, MIN(wanted_bytes, limit_bytes / 4)));
}
