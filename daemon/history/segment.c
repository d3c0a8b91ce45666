#include "history/segment.h"

#include "profile/merge.h"

#define THREAD_LABELS (LABEL_BIT(LABEL_CPU) | LABEL_BIT(LABEL_TID))
#define PROCESS_LABELS (THREAD_LABELS | LABEL_BIT(LABEL_THREAD) | LABEL_BIT(LABEL_PID))

/* What is left after each step. The last leaves one sample for each state, so it always fits. */
static const struct selection steps[] = {
	{ .dropped_labels = 0 },
	{ .dropped_labels = THREAD_LABELS },
	{ .dropped_labels = THREAD_LABELS, .light_depth = 16 },
	{ .dropped_labels = PROCESS_LABELS, .light_depth = 8 },
	{ .dropped_labels = PROCESS_LABELS, .light_depth = 1 },
	{ .dropped_labels = PROCESS_LABELS, .drops_stacks = true },
	{ .dropped_labels = LABEL_ALL_BITS & ~LABEL_BIT(LABEL_STATE), .drops_stacks = true },
};

static void add_at_own_detail(struct segment *segment, const struct profile *profile)
{
	struct selection step = steps[segment->steps_shed];
	struct profile_range *range = profile_range(segment->profile);

	if (segment_can_shed(segment))
		step.dropped_labels &= ~segment->needed_labels;
	profile_merge(segment->profile, profile, &step);
	range->shed_labels |= step.dropped_labels;
	range->has_shed_frames |= step.light_depth || step.drops_stacks;
}

static void shed_to(struct segment *segment, unsigned steps_shed)
{
	scoped(profile) *detailed = segment->profile;

	segment->profile = profile_new();
	segment->steps_shed = steps_shed;
	segment->has_grown = false;
	add_at_own_detail(segment, detailed);
}

bool segment_can_shed(const struct segment *segment)
{
	return segment->steps_shed + 1 < COUNT_OF(steps);
}

void segment_shed(struct segment *segment)
{
	/* Stacks that were heavy in a window of their own can be light in the sum. */
	bool is_worth_repeating = segment->has_grown && steps[segment->steps_shed].light_depth;

	shed_to(segment, segment->steps_shed + !is_worth_repeating);
}

void segment_absorb(struct segment *segment, struct segment *next)
{
	scoped(profile) *absorbed = take_ptr(next->profile);

	if (next->steps_shed > segment->steps_shed)
		shed_to(segment, next->steps_shed);
	add_at_own_detail(segment, absorbed);
	segment->to_ns = next->to_ns;
	segment->has_grown = true;
}
