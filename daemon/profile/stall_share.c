#include "profile/stall_share.h"

#include "base/array.h"

struct contender {
	struct stall_claim claim;
	size_t index;
	size_t turn;
};

static int compare_contenders(const void *first, const void *second)
{
	const struct contender *a = first, *b = second;

	return compare_numbers(a->claim.is_idle, b->claim.is_idle)
		       ?: compare_numbers(a->claim.process, b->claim.process)
		       ?: compare_numbers(a->claim.site, b->claim.site)
		       ?: compare_numbers(a->turn, b->turn)
		       ?: compare_numbers(b->claim.duration_ns, a->claim.duration_ns)
		       ?: compare_numbers(a->index, b->index);
}

static bool share_group(const struct stall_claim *a, const struct stall_claim *b)
{
	return a->is_idle == b->is_idle && a->process == b->process && a->site == b->site;
}

/* Gives each contender its place in its group, by the turns that it had in a smaller group. */
static void take_turns(struct contender *contenders, size_t count)
{
	qsort(contenders, count, sizeof(*contenders), compare_contenders);
	for (size_t i = 0; i < count; i++)
		contenders[i].turn =
			i && share_group(&contenders[i - 1].claim, &contenders[i].claim)
				? contenders[i - 1].turn + 1
				: 0;
}

bool *stall_share_choose(const struct stall_claim *claims, size_t count, size_t limit)
{
	auto_free struct contender *contenders = xcalloc(count + 1, sizeof(*contenders));
	bool *stays = xcalloc(count + 1, sizeof(*stays));

	for (size_t i = 0; i < count; i++)
		contenders[i] = (struct contender){ .claim = claims[i], .index = i };
	take_turns(contenders, count);
	for (size_t i = 0; i < count; i++)
		contenders[i].claim.site = 0;
	take_turns(contenders, count);
	for (size_t i = 0; i < count; i++)
		contenders[i].claim.process = 0;
	take_turns(contenders, count);
	for (size_t i = 0; i < count && i < limit; i++)
		stays[contenders[i].index] = true;
	return stays;
}

void stall_share_trim(struct profile *profile, size_t limit)
{
	size_t count;
	const struct profile_stall *stalls = profile_get_stalls(profile, PROFILE_STALLS, &count);

	if (count <= limit)
		return;

	auto_free struct stall_claim *claims = xcalloc(count, sizeof(*claims));

	for (size_t i = 0; i < count; i++) {
		const struct label_set *labels = profile_get_labels(profile, stalls[i].labels);

		claims[i] = (struct stall_claim){
			.process = (uint64_t)labels->values[LABEL_PID] << 32 |
				   labels->values[LABEL_COMM],
			.site = stalls[i].stack,
			.duration_ns = stalls[i].duration_ns,
			.is_idle = profile_is_idle(profile, labels),
		};
	}

	auto_free bool *stays = stall_share_choose(claims, count, limit);

	profile_keep_stalls(profile, PROFILE_STALLS, stays);
	profile_range(profile)->shed_stalls += count - limit;
}
