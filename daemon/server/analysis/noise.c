#include "server/analysis/noise.h"

#include <math.h>

struct noise_steps noise_steps_of(const struct profile *profile, const struct profile_type *type,
				  double scale)
{
	const struct profile_range *range = profile_get_range(profile);
	struct noise_steps steps = { 0 };

	if (type->is_counted)
		return steps;
	if (type->states & LABEL_IS_RUNNING)
		steps.running = scale * (double)range->period_ns;
	if (type->states & LABEL_IS_WAITING)
		steps.waiting = scale * (double)range->sampled_below_ns;
	/* A sample without a state passes for running. */
	if (!weight_knows_states(profile))
		steps.running = fmax(steps.running, steps.waiting);
	return steps;
}

struct spread {
	double variance;
	double half_step; /* the correction for taking whole steps as continuous */
};

static void add_part(struct spread *spread, int64_t value, double step, int64_t base,
		     double base_step)
{
	if (!value && !base)
		return;
	spread->variance += fabs((double)value) * base_step + fabs((double)base) * step;
	spread->half_step = fmax(spread->half_step, (step + base_step) / 2);
}

bool noise_explains(const struct noise *noise, struct weight weight)
{
	double change = fabs((double)(weight.value - weight.base));
	struct spread spread = { 0 };

	add_part(&spread, weight.value - weight.waiting, noise->profile.running,
		 weight.base - weight.base_waiting, noise->base.running);
	add_part(&spread, weight.waiting, noise->profile.waiting, weight.base_waiting,
		 noise->base.waiting);
	return change > 0 && change <= NOISE_DEVIATIONS * sqrt(spread.variance) + spread.half_step;
}

bool noise_is_possible(const struct noise *noise)
{
	return noise->profile.running + noise->profile.waiting + noise->base.running +
		       noise->base.waiting >
	       0;
}
