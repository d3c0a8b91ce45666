/* Classes of wait lengths, four to an octave. A class's mean stands for its waits, so a percentile
 * errs by a quarter at most, and hardly at all where waits are alike. */
#pragma once

#include <stdint.h>

enum {
	LENGTH_COUNT_ONE = 256
};

/* Classes count from 1, and rise with the length. */
static inline uint16_t length_class(uint64_t length_ns)
{
	int octave = 63 - __builtin_clzll(length_ns | 4);

	return (uint16_t)(4 * (octave - 2) + (length_ns >> (octave - 2)) + 1);
}
