#include "process/pool.h"

#include "maps.h"

void pool_init(struct pool *pool, uint64_t *words, uint32_t word_count)
{
	*pool = (struct pool){ .word_count = word_count };
	pool->words = words;
	array_push(&pool->vacant,
		   (struct pool_extent){ POOL_FIRST_WORD, word_count - POOL_FIRST_WORD });
}

void pool_clear(struct pool *pool)
{
	array_free(&pool->vacant);
	array_free(&pool->retired);
}

uint32_t pool_store(struct pool *pool, enum pool_end end, const void *words, uint32_t count)
{
	for (size_t i = 0; i < pool->vacant.count; i++) {
		size_t index = end == POOL_LOW ? i : pool->vacant.count - 1 - i;
		struct pool_extent *extent = &pool->vacant.items[index];

		if (extent->count < count)
			continue;
		extent->count -= count;

		uint32_t at = end == POOL_LOW ? extent->at : extent->at + extent->count;

		if (end == POOL_LOW)
			extent->at += count;
		if (!extent->count)
			array_remove(&pool->vacant, index, 1);
		pool->used_words += count;
		memcpy(pool->words + at, words, count * sizeof(uint64_t));
		return at;
	}
	return 0;
}

void pool_retire(struct pool *pool, uint32_t at, uint32_t count)
{
	array_push(&pool->retired, (struct pool_extent){ at, count });
	pool->retired_words += count;
}

static int compare_extents(const void *a, const void *b)
{
	return compare_numbers(((const struct pool_extent *)a)->at,
			       ((const struct pool_extent *)b)->at);
}

void pool_reclaim(struct pool *pool)
{
	size_t kept = 0;

	array_foreach(extent, &pool->retired)
		array_push(&pool->vacant, *extent);
	array_free(&pool->retired);
	pool->used_words -= pool->retired_words;
	pool->retired_words = 0;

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
