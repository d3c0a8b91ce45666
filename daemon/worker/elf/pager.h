/* Memory that is larger than the worker may have. Parsers want a section in one piece, but need
 * little of it at a time. So a section gets only addresses, and the handler of SIGSEGV fills a
 * block when it is touched and drops the oldest one. A pointer stays good, but must not go to a
 * system call.
 *
 * A worker has one pager, and one thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	PAGER_BLOCK_BYTES = 64 << 10
};

/* Fills the start of @block with the @size bytes at @offset, which is a multiple of
 * PAGER_BLOCK_BYTES. If it returns false, the process ends. */
typedef bool pager_read_fn(void *context, uint64_t offset, void *block, size_t size);

/* Call before sandbox_enter(). Blocks will take up to @cache_bytes. Returns 0 or -errno. */
int pager_start(size_t cache_bytes);
size_t pager_cache_bytes(void);
/* Returns @size bytes with a NUL after them, or NULL if there are no addresses left. */
void *pager_map(uint64_t size, pager_read_fn *read, void *context);
