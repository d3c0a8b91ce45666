/* What the BPF ring and perf's rings have in common. */
#pragma once

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

/* Copies from @position in a ring whose size is a power of two, around its end if need be. */
static inline void ring_copy(void *to, const char *ring, size_t ring_bytes, uint64_t position,
			     size_t size)
{
	size_t at = position & (ring_bytes - 1), first = MIN(size, ring_bytes - at);

	memcpy(to, ring + at, first);
	memcpy((char *)to + first, ring, size - first);
}

static inline uint64_t power_of_two_at_most(uint64_t number)
{
	return UINT64_C(1) << (63 - __builtin_clzll(number | 1));
}
