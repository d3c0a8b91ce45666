#include "profile/segment.h"

#include "profile/largest_process.h"
#include "profile/merge.h"
#include "profile/shedding.h"
#include "profile/stall_share.h"

/* Each costs a copy of the profile, so the smallest steps are taken along with the next. */
static const enum shed_step stops[] = { SHED_NOTHING, SHED_TID,    SHED_DEEP_FRAMES, SHED_PID,
					SHED_CALLEES, SHED_STACKS, SHED_LABELS };

static const struct selection *detail_left(const struct segment *segment)
{
	return &shed_steps[stops[segment->steps_shed]];
}

static bool can_shed(const struct segment *segment)
{
	return stops[segment->steps_shed] < SHED_LABELS;
}

uint32_t segment_dropped_labels(const struct segment *segment)
{
	return detail_left(segment)->dropped_labels &
	       ~(can_shed(segment) ? segment->needed_labels : 0);
}

bool segment_keeps_stacks(const struct segment *segment)
{
	return stops[segment->steps_shed] < SHED_DEEP_FRAMES;
}

void segment_add(struct segment *segment, const struct profile *profile)
{
	struct selection step = *detail_left(segment);
	struct profile_range *range = profile_range(segment->profile);
	size_t stall_count;

	step.dropped_labels = segment_dropped_labels(segment);
	step.parts = SELECT_SAMPLES | SELECT_LENGTHS | SELECT_STALLS;
	profile_merge(segment->profile, profile, &step);
	segment->has_grown = true;
	profile_get_stalls(segment->profile, PROFILE_STALLS, &stall_count);
	/* Trimming sorts, so it leaves room for many more. */
	if (stall_count > 2 * SEGMENT_MAX_STALLS)
		stall_share_trim(segment->profile, SEGMENT_MAX_STALLS);
	range->shed_labels |= step.dropped_labels;
	range->has_shed_frames |= !segment_keeps_stacks(segment);
}

static void shed_to(struct segment *segment, unsigned steps_shed)
{
	scoped(profile) *detailed = segment->profile;

	segment->profile = profile_new();
	segment->rebuilds++;
	segment->steps_shed = steps_shed;
	stall_share_trim(detailed, SEGMENT_MAX_STALLS >> steps_shed);
	segment_add(segment, detailed);
	segment->has_grown = false;
}

/* Takes the steps for one process alone, which keeps its PID. Returns whether
 * that has made room. */
static bool shed_process(struct segment *segment, uint32_t pid)
{
	size_t wanted_bytes = profile_size_bytes(segment->profile) / 4 * 3;

	for (const enum shed_step *step = stops + 1; *step <= SHED_STACKS; step++) {
		scoped(profile) *shorter = profile_new();
		struct selection own = {
			.parts = SELECT_SAMPLES | SELECT_LENGTHS | SELECT_STALLS,
			.dropped_labels =
				shed_steps[SHED_TID].dropped_labels & ~segment->needed_labels,
			.light_depth = shed_steps[*step].light_depth,
			.drops_stacks = shed_steps[*step].drops_stacks,
			.shed_pid = pid,
		};

		profile_merge(shorter, segment->profile, &own);
		if (profile_size_bytes(shorter) > wanted_bytes)
			continue;
		profile_range(shorter)->shed_labels |= own.dropped_labels;
		profile_range(shorter)->has_shed_frames |= own.light_depth || own.drops_stacks;
		profile_free(segment->profile);
		segment->profile = take_ptr(shorter);
		segment->rebuilds++;
		return true;
	}
	return false;
}

/* Gives up some more detail: first that of a process which has crowded the others. Totals stay. */
static void shed(struct segment *segment)
{
	uint32_t pid = segment->steps_shed ? 0 : largest_process_find(segment->profile);

	if (pid && shed_process(segment, pid))
		return;

	/* Stacks that were heavy in a window of their own can be light in the sum. */
	bool is_worth_repeating = segment->has_grown && detail_left(segment)->light_depth;

	shed_to(segment, segment->steps_shed + !is_worth_repeating);
}

void segment_absorb(struct segment *segment, struct segment *next)
{
	scoped(profile) *absorbed = take_ptr(next->profile);

	if (next->steps_shed > segment->steps_shed)
		shed_to(segment, next->steps_shed);
	segment_add(segment, absorbed);
	segment->to_ns = next->to_ns;
}

size_t segments_size_bytes(const segment_list *segments)
{
	size_t size = 0;

	array_foreach(segment, segments)
		size += profile_size_bytes(segment->profile);
	return size;
}

/* Cheap detail goes everywhere before dearer detail goes anywhere; among equals, the largest. */
static bool sheds_before(const struct segment *a, const struct segment *b)
{
	if (a->steps_shed != b->steps_shed)
		return a->steps_shed < b->steps_shed;
	return profile_size_bytes(a->profile) > profile_size_bytes(b->profile);
}

/* Spares segments that are within an equal share of the limit. */
static bool shed_one_step(segment_list *segments, size_t limit_bytes)
{
	struct segment *chosen = NULL;

	array_foreach(segment, segments)
		if (profile_size_bytes(segment->profile) * segments->count > limit_bytes &&
		    can_shed(segment) && (!chosen || sheds_before(segment, chosen)))
			chosen = segment;
	if (chosen)
		shed(chosen);
	return chosen;
}

uint64_t segments_shed(segment_list *segments, size_t limit_bytes)
{
	uint64_t sheddings = 0;

	while (segments_size_bytes(segments) > limit_bytes && shed_one_step(segments, limit_bytes))
		sheddings++;
	return sheddings;
}

void segments_free(segment_list *segments)
{
	array_foreach(segment, segments)
		profile_free(segment->profile);
	array_free(segments);
}
