#include "collector/process/pool.h"

#include <sys/param.h>

void pool_clear(struct pool *pool)
{
	array_free(&pool->segments);
	array_free(&pool->vacant);
	array_free(&pool->retired);
}

void pool_set_limit(struct pool *pool, size_t limit_bytes)
{
	pool->segment_limit = MAX(MIN(limit_bytes / POOL_SEGMENT_BYTES, POOL_MAX_SEGMENTS), 1);
}

/* Each segment's first words are left out, so the extents of two segments never touch. */
static struct pool_extent whole_segment(uint32_t index)
{
	return (struct pool_extent){ index * POOL_SEGMENT_WORDS + POOL_FIRST_WORD,
				     POOL_SEGMENT_WORDS - POOL_FIRST_WORD };
}

static bool grow(struct pool *pool)
{
	uint32_t index = pool->segments.count;

	if (index >= pool->segment_limit)
		return false;

	uint64_t *words = pool->source.add(pool->source.context, index);

	if (!words)
		return false;
	array_push(&pool->segments, words);
	array_push(&pool->vacant, whole_segment(index));
	return true;
}

void pool_init(struct pool *pool, struct pool_source source, size_t limit_bytes)
{
	*pool = (struct pool){ .source = source };
	pool_set_limit(pool, limit_bytes);
	/* Every walk needs one, and the programs see a segment only some time after it is made. */
	grow(pool);
}

static struct pool_extent *first_fit(const struct pool *pool, uint32_t count)
{
	array_foreach(extent, &pool->vacant)
		if (extent->count >= count)
			return extent;
	return NULL;
}

uint32_t pool_store(struct pool *pool, const void *words, uint32_t count)
{
	struct pool_extent *extent = first_fit(pool, count);

	if (!extent && count <= whole_segment(0).count && grow(pool))
		extent = first_fit(pool, count);
	if (!extent)
		return 0;

	uint32_t at = extent->at;

	extent->at += count;
	extent->count -= count;
	if (!extent->count)
		array_remove(&pool->vacant, extent - pool->vacant.items, 1);
	pool->live_words += count;
	memcpy(pool_words(pool, at), words, count * sizeof(uint64_t));
	return at;
}

void pool_retire(struct pool *pool, uint32_t at, uint32_t count)
{
	array_push(&pool->retired, (struct pool_extent){ at, count });
	pool->live_words -= count;
	pool->retired_words += count;
}

static int compare_extents(const void *a, const void *b)
{
	return compare_numbers(((const struct pool_extent *)a)->at,
			       ((const struct pool_extent *)b)->at);
}

static void join_vacant(struct pool *pool)
{
	size_t kept = 0;

	array_sort(&pool->vacant, compare_extents);
	array_foreach(extent, &pool->vacant) {
		struct pool_extent *last = kept ? &pool->vacant.items[kept - 1] : NULL;

		if (last && last->at + last->count == extent->at)
			last->count += extent->count;
		else
			pool->vacant.items[kept++] = *extent;
	}
	pool->vacant.count = kept;
}

/* With room for gaps, and for the lists of mappings that come and go. */
static uint32_t needed_segments(const struct pool *pool)
{
	size_t words = (size_t)pool->live_words + pool->live_words / 8 + POOL_SEGMENT_WORDS / 2;

	return MIN(howmany(words, POOL_SEGMENT_WORDS), pool->segment_limit);
}

bool pool_wants_to_shrink(const struct pool *pool)
{
	return pool->segments.count > needed_segments(pool);
}

static bool is_last_segment_vacant(const struct pool *pool)
{
	struct pool_extent whole = whole_segment(pool->segments.count - 1);

	return pool->vacant.count &&
	       memcmp(&pool->vacant.items[pool->vacant.count - 1], &whole, sizeof(whole)) == 0;
}

void pool_reclaim(struct pool *pool)
{
	array_foreach(extent, &pool->retired)
		array_push(&pool->vacant, *extent);
	array_free(&pool->retired);
	pool->retired_words = 0;
	join_vacant(pool);
	while (pool_wants_to_shrink(pool) && is_last_segment_vacant(pool)) {
		pool->vacant.count--;
		pool->segments.count--;
		pool->source.remove(pool->source.context, pool->segments.count);
	}
}

bool pool_wants_moved(const struct pool *pool, uint32_t at, uint32_t count)
{
	uint32_t needed = needed_segments(pool);

	if (at / POOL_SEGMENT_WORDS < needed)
		return false;

	const struct pool_extent *extent = first_fit(pool, count);

	return extent && extent->at / POOL_SEGMENT_WORDS < needed;
}
