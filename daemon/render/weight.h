/* What a part of a profile weighs, beside what it weighs in the base. */
#pragma once

#include <inttypes.h>

#include "base/array.h"
#include "profile/profile.h"

struct weight {
	int64_t value;   /* in the profile */
	int64_t waiting; /* the part of the value that was spent off the CPU */
	int64_t base;
};

/* A SAMPLE_LENGTH weighs nothing: other samples hold its time already. */
struct weight weight_of_sample(const struct profile *profile, const struct profile_sample *sample,
			       bool is_base);

/* Whether every sample says if it ran or waited. labels= and max_stacks can take that away, and
 * other tools do not give it. */
bool weight_knows_states(const struct profile *profile);

static inline void weight_add(struct weight *sum, struct weight weight)
{
	sum->value += weight.value;
	sum->waiting += weight.waiting;
	sum->base += weight.base;
}

static inline void weight_subtract(struct weight *sum, struct weight weight)
{
	weight_add(sum, (struct weight){ -weight.value, -weight.waiting, -weight.base });
}

/* How much there is to see of it, in the profile and its base together. */
static inline int64_t weight_size(struct weight weight)
{
	return imaxabs(weight.value) + imaxabs(weight.base);
}

/* Puts the greater change first, either way. Without a base, that is the greater value. */
static inline int weight_compare(struct weight a, struct weight b)
{
	return compare_numbers(imaxabs(b.value - b.base), imaxabs(a.value - a.base));
}
