#include "history/window.h"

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

static void add_at_own_detail(struct window *window, const struct profile *profile)
{
	struct selection step = steps[window->steps_shed];
	struct profile_range *range = profile_range(window->profile);

	if (window_can_shed(window))
		step.dropped_labels &= ~window->needed_labels;
	profile_merge(window->profile, profile, &step);
	range->shed_labels |= step.dropped_labels;
	range->has_shed_frames |= step.light_depth || step.drops_stacks;
}

static void shed_to(struct window *window, unsigned steps_shed)
{
	scoped(profile) *detailed = window->profile;

	window->profile = profile_new();
	window->steps_shed = steps_shed;
	window->has_grown = false;
	add_at_own_detail(window, detailed);
}

bool window_can_shed(const struct window *window)
{
	return window->steps_shed + 1 < COUNT_OF(steps);
}

void window_shed(struct window *window)
{
	/* Stacks that were heavy in a window of their own can be light in the sum. */
	bool is_worth_repeating = window->has_grown && steps[window->steps_shed].light_depth;

	shed_to(window, window->steps_shed + !is_worth_repeating);
}

void window_absorb(struct window *window, struct window *next)
{
	scoped(profile) *absorbed = take_ptr(next->profile);

	if (next->steps_shed > window->steps_shed)
		shed_to(window, next->steps_shed);
	add_at_own_detail(window, absorbed);
	window->to_ns = next->to_ns;
	window->has_grown = true;
}
