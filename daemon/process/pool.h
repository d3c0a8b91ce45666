/* The allocator for the pool of words that BPF programs read tables and mappings from. */
#pragma once

#include <stdint.h>

#include "base/array.h"

struct pool_extent {
	uint32_t at, count;
};

struct pool {
	uint64_t *words;
	uint32_t word_count;
	uint32_t used_words, retired_words;
	ARRAY(struct pool_extent) vacant, retired;
};

/* Tables stay for long and lists of mappings come and go, so each has its own end of the pool. */
enum pool_end {
	POOL_LOW,
	POOL_HIGH
};

void pool_init(struct pool *pool, uint64_t *words, uint32_t word_count);
void pool_clear(struct pool *pool);

/* Copies @count words in and returns where they are, or 0 if there is no room. */
uint32_t pool_store(struct pool *pool, enum pool_end end, const void *words, uint32_t count);
/* Gives words back that a program may still be reading. */
void pool_retire(struct pool *pool, uint32_t at, uint32_t count);
/* Makes retired words available. Call once nothing in the kernel refers to them any more, and the
 * programs that were running then have ended. */
void pool_reclaim(struct pool *pool);
