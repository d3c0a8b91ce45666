/* Whether the change of a weight could come from sampling alone.
 *
 * A sampled weight is a whole number of steps, such as periods of the CPU clock. At worst its
 * samples fall independently, and their number has Poisson's distribution. Had nothing changed,
 * the two weights would have one mean, and the estimate of their difference's variance is
 *
 *     weight × the base's step + the base's weight × step
 *
 * That is the score test for two Poisson rates. Each weight goes with the other side's step, so a
 * side that is too coarse to have caught a sample still counts as uncertain. Running and waiting
 * time are sampled apart, and their variances add up. daemon/server/web/model/noise.js does the
 * same. */
#pragma once

#include "server/analysis/weight.h"

/* Chance gives a change of more standard deviations than this once in a hundred times. */
#define NOISE_DEVIATIONS 2.576

#define NOISE_MARK "~"
#define NOISE_LEGEND NOISE_MARK " marks a change that sampling alone can explain (99% confidence)."

/* The most that one sample weighs, or 0 for what is exact. */
struct noise_steps {
	double running, waiting;
};

/* All zeroes explains nothing. */
struct noise {
	struct noise_steps profile, base;
};

/* Returns the steps of @profile, whose weights have been multiplied by @scale. */
struct noise_steps noise_steps_of(const struct profile *profile, const struct profile_type *type,
				  double scale);
/* Whether @weight differs from its base, and by no more than sampling explains. */
bool noise_explains(const struct noise *noise, struct weight weight);
/* Whether anything was sampled. */
bool noise_is_possible(const struct noise *noise);
