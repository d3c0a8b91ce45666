/* A pool whose segments are on the heap, where AddressSanitizer sees any use of a removed one. */
#pragma once

#include "collector/process/pool.h"

void heap_pool_init(struct pool *pool, size_t segment_limit);
/* Requires that everything in it has been retired. */
void heap_pool_clear(struct pool *pool);
