#include "server/analysis/signs.h"

#include <sys/param.h>

#include "profile/merge.h"

bool signs_has_negative(const struct profile *profile)
{
	size_t count;
	const struct profile_sample *samples = profile_get_samples(profile, &count);

	while (count--)
		if (samples[count].weight < 0)
			return true;
	return false;
}

struct profile *signs_keep(const struct profile *profile, int sign)
{
	struct profile *copy = profile_new();
	size_t count;

	profile_merge(copy, profile, &(struct selection){ 0 });

	const struct profile_sample *samples = profile_get_samples(copy, &count);

	/* Adding to a sample that exists moves none. */
	for (size_t i = 0; i < count; i++) {
		int64_t weight = samples[i].weight;

		profile_add_sample(
			copy, &(struct profile_sample){ samples[i].stack, samples[i].labels,
							.weight = MAX(sign * weight, 0) - weight });
	}
	if (sign > 0)
		profile_copy_comments(copy, profile, "");
	return copy;
}
