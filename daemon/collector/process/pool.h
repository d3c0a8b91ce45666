/* The allocator for the pool of words that BPF programs read tables and mappings from.
 *
 * The pool is a row of segments, and what is stored lies within one. It grows by a segment when it
 * has no room. It shrinks from the end, so those who store something move it when asked to. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "abi/maps.h"
#include "base/array.h"

/* Where segments come from. Only the last one is ever removed. */
struct pool_source {
	/* Returns POOL_SEGMENT_WORDS words, or NULL. */
	uint64_t *(*add)(void *context, uint32_t index);
	void (*remove)(void *context, uint32_t index);
	void *context;
};

struct pool_extent {
	uint32_t at, count;
};

struct pool {
	struct pool_source source;
	ARRAY(uint64_t *) segments;
	uint32_t segment_limit;
	uint32_t live_words, retired_words;
	ARRAY(struct pool_extent) vacant, retired;
};

void pool_init(struct pool *pool, struct pool_source source, size_t limit_bytes);
/* Leaves the segments to their source. */
void pool_clear(struct pool *pool);
/* Rounds down to whole segments, but to one at least. A pool that is larger stops growing. */
void pool_set_limit(struct pool *pool, size_t limit_bytes);

static inline size_t pool_limit_words(const struct pool *pool)
{
	return (size_t)pool->segment_limit * POOL_SEGMENT_WORDS;
}

static inline size_t pool_size_bytes(const struct pool *pool)
{
	return pool->segments.count * POOL_SEGMENT_BYTES;
}

static inline uint64_t *pool_words(const struct pool *pool, uint32_t at)
{
	return pool->segments.items[at / POOL_SEGMENT_WORDS] + at % POOL_SEGMENT_WORDS;
}

/* Copies @count words in and returns where they are, or 0 if there is no room. */
uint32_t pool_store(struct pool *pool, const void *words, uint32_t count);
/* Gives words back that a program may still be reading. */
void pool_retire(struct pool *pool, uint32_t at, uint32_t count);
/* Makes retired words available, and removes the segments that are not needed. Call once nothing in
 * the kernel refers to those words any more, and the programs that were running then have ended. */
void pool_reclaim(struct pool *pool);

/* Whether the pool has more segments than it needs, or than it may have. */
bool pool_wants_to_shrink(const struct pool *pool);
/* Whether these words are in such a segment, and would not be if they were stored again. */
bool pool_wants_moved(const struct pool *pool, uint32_t at, uint32_t count);
