#include "pool_fixture.h"
#include "base/alloc.h"

#include "unit.h"

static uint64_t *segments[POOL_MAX_SEGMENTS];

static uint64_t *add_segment(void *context, uint32_t index)
{
	(void)context;
	assert_null(segments[index]);
	segments[index] = xcalloc(POOL_SEGMENT_WORDS, sizeof(uint64_t));
	return segments[index];
}

static void remove_segment(void *context, uint32_t index)
{
	(void)context;
	free(take_ptr(segments[index]));
}

void heap_pool_init(struct pool *pool, size_t segment_limit)
{
	pool_init(pool, (struct pool_source){ add_segment, remove_segment, NULL },
		  segment_limit * POOL_SEGMENT_BYTES);
}

void heap_pool_clear(struct pool *pool)
{
	pool_reclaim(pool);
	assert_int_equal(pool->live_words, 0);
	assert_in_range(pool->segments.count, 0, 1);
	remove_segment(NULL, 0);
	pool_clear(pool);
}
