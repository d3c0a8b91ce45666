#include "profile/largest_process.h"

#include "base/map.h"

/* Returns @size_bytes the first time that it is asked about @id. */
static size_t charge_once(bool *is_charged, uint32_t id, size_t size_bytes)
{
	if (is_charged[id])
		return 0;
	is_charged[id] = true;
	return size_bytes;
}

uint32_t largest_process_find(const struct profile *profile)
{
	auto_free bool *stacks = xcalloc(profile_count(profile, PROFILE_STACKS) + 1, sizeof(bool));
	auto_free bool *sets =
		xcalloc(profile_count(profile, PROFILE_LABEL_SETS) + 1, sizeof(bool));
	struct map sizes = MAP_OF(uint32_t, size_t);
	size_t count, depth, total_bytes = 0, largest_bytes = 0;
	const struct profile_sample *samples = profile_get_samples(profile, &count);
	uint32_t largest = 0;

	for (const struct profile_sample *sample = samples; sample < samples + count; sample++) {
		uint32_t pid = profile_get_labels(profile, sample->labels)->values[LABEL_PID];
		size_t *size_bytes = map_put(&sizes, &pid, NULL), added_bytes = sizeof(*sample);

		profile_get_stack(profile, sample->stack, &depth);
		added_bytes += charge_once(stacks, sample->stack, depth * sizeof(uint32_t));
		added_bytes += charge_once(sets, sample->labels, sizeof(struct label_set));
		total_bytes += added_bytes;
		*size_bytes += added_bytes;
		if (*size_bytes > largest_bytes) {
			largest_bytes = *size_bytes;
			largest = pid;
		}
	}
	map_clear(&sizes);
	return largest_bytes > total_bytes / 3 && largest_bytes < total_bytes ? largest : 0;
}
