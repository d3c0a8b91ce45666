/* What a part of a profile weighs, beside what it weighs in the base. */
#pragma once

#include <inttypes.h>

#include "base/array.h"
#include "profile/selection.h"

struct weight {
	int64_t value;   /* in the profile */
	int64_t waiting; /* the part of the value that was spent off the CPU */
	int64_t base, base_waiting;
	/* Of probed functions. Both are 0 unless they were asked for. */
	int64_t calls, base_calls;
};

/* A SAMPLE_LENGTH weighs nothing: other samples hold its time already. Calls are counted if
 * @calls_type, which may be NULL, is a type of calls. */
struct weight weight_of_sample(const struct profile *profile, const struct profile_sample *sample,
			       bool is_base, const struct profile_type *calls_type);

/* Whether every sample says if it ran or waited. labels= and max_stacks can take that away, and
 * other tools do not give it. */
bool weight_knows_states(const struct profile *profile);

static inline void weight_add(struct weight *sum, struct weight weight)
{
	sum->value += weight.value;
	sum->waiting += weight.waiting;
	sum->base += weight.base;
	sum->base_waiting += weight.base_waiting;
	sum->calls += weight.calls;
	sum->base_calls += weight.base_calls;
}

static inline void weight_subtract(struct weight *sum, struct weight weight)
{
	weight_add(sum, (struct weight){ -weight.value, -weight.waiting, -weight.base,
					 -weight.base_waiting, -weight.calls, -weight.base_calls });
}

/* How much there is to see of it, in the profile and its base together. */
static inline int64_t weight_size(struct weight weight)
{
	return imaxabs(weight.value) + imaxabs(weight.base);
}

/* Calls of a function without times weigh nothing, and are still there. */
static inline bool weight_is_there(struct weight weight)
{
	return weight_size(weight) || weight.calls || weight.base_calls;
}

/* Whether @part has @share of the size of @whole, or of its calls. */
static inline bool weight_reaches(struct weight part, double share, struct weight whole)
{
	int64_t calls = part.calls + part.base_calls;

	if (calls && (double)calls >= share * (double)(whole.calls + whole.base_calls))
		return true;
	return (double)weight_size(part) >= share * (double)(weight_size(whole) ?: 1);
}

/* Puts the greater change first, either way. Without a base, that is the greater value. Then
 * come the most calls. */
static inline int weight_compare(struct weight a, struct weight b)
{
	return compare_numbers(imaxabs(b.value - b.base), imaxabs(a.value - a.base))
		       ?: compare_numbers(b.calls, a.calls);
}
