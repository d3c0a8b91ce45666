/* Making two profiles of different lengths comparable. */
#pragma once

#include "profile/profile.h"

/* Returns a copy of @profile whose counts and weights are multiplied by @numerator / @denominator.
 * Each is within 1 of its exact value, and so is their total. The range stays as it is. Returns
 * NULL if the figures grow too large to add up. */
struct profile *profile_scale(const struct profile *profile, uint64_t numerator,
			      uint64_t denominator);
