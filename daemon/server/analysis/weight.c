#include "server/analysis/weight.h"

struct weight weight_of_sample(const struct profile *profile, const struct profile_sample *sample,
			       bool is_base, const struct profile_type *calls_type)
{
	const struct label_set *labels = profile_get_labels(profile, sample->labels);
	unsigned state = label_state_bit(profile_get_string(profile, labels->values[LABEL_STATE]));
	int64_t weight = sample_traits_of(labels)->is_length ? 0 : sample->weight;
	int64_t waiting = state & LABEL_IS_WAITING ? weight : 0;
	int64_t calls = 0;

	/* Without times, a file has the count as its weight alone. */
	if (profile_type_is_calls(calls_type) && !sample_traits_of(labels)->is_length)
		calls = profile_type_is_time(calls_type) ? sample->count : weight;
	if (is_base)
		return (struct weight){ .base = weight,
					.base_waiting = waiting,
					.base_calls = calls };
	return (struct weight){ .value = weight, .waiting = waiting, .calls = calls };
}

bool weight_knows_states(const struct profile *profile)
{
	size_t count;
	const struct profile_sample *samples = profile_get_samples(profile, &count);

	for (size_t i = 0; i < count; i++)
		if (!profile_get_labels(profile, samples[i].labels)->values[LABEL_STATE])
			return false;
	return true;
}
