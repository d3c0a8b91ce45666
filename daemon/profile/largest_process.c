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

struct sizes {
	const struct profile *profile;
	bool *stacks, *label_sets; /* whether each has been charged */
	struct map by_pid;
	size_t total_bytes, largest_bytes;
	uint32_t largest;
};

static void charge(struct sizes *sizes, uint32_t stack, uint32_t labels, size_t own_bytes)
{
	uint32_t pid = profile_get_labels(sizes->profile, labels)->values[LABEL_PID];
	size_t *size_bytes = map_put(&sizes->by_pid, &pid, NULL), added_bytes = own_bytes,
	       depth = 0;

	if (stack)
		profile_get_stack(sizes->profile, stack, &depth);
	added_bytes += charge_once(sizes->stacks, stack, depth * sizeof(uint32_t));
	added_bytes += charge_once(sizes->label_sets, labels, sizeof(struct label_set));
	sizes->total_bytes += added_bytes;
	*size_bytes += added_bytes;
	if (*size_bytes > sizes->largest_bytes) {
		sizes->largest_bytes = *size_bytes;
		sizes->largest = pid;
	}
}

uint32_t largest_process_find(const struct profile *profile)
{
	auto_free bool *stacks = xcalloc(profile_count(profile, PROFILE_STACKS) + 1, sizeof(bool));
	auto_free bool *sets =
		xcalloc(profile_count(profile, PROFILE_LABEL_SETS) + 1, sizeof(bool));
	struct sizes sizes = { profile, stacks, sets, .by_pid = MAP_OF(uint32_t, size_t) };
	size_t sample_count, stall_count;
	const struct profile_sample *samples = profile_get_samples(profile, &sample_count);
	const struct profile_stall *stalls =
		profile_get_stalls(profile, PROFILE_STALLS, &stall_count);

	for (size_t i = 0; i < sample_count; i++)
		charge(&sizes, samples[i].stack, samples[i].labels, sizeof(*samples));
	for (size_t i = 0; i < stall_count; i++)
		charge(&sizes, stalls[i].stack, stalls[i].labels, sizeof(*stalls));
	map_clear(&sizes.by_pid);
	if (sizes.largest_bytes <= sizes.total_bytes / 3 ||
	    sizes.largest_bytes == sizes.total_bytes)
		return 0;
	return sizes.largest;
}
