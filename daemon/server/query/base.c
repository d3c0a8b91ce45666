#include "server/query/base.h"

#include "base/clock.h"
#include "base/problem.h"
#include "profile/merge.h"
#include "profile/scale.h"
#include "server/query/moment.h"
#include "server/render/coverage.h"

struct ratio {
	uint64_t profile, base;
};

static struct ratio choose_ratio(const struct query_result *result)
{
	struct ratio durations = { profile_get_range(result->profile)->duration_ns,
				   profile_get_range(result->base)->duration_ns };

	if (result->scaling == SCALING_BY_RUNS)
		return (struct ratio){ result->command_runs, result->base_command_runs };
	if (result->scaling == SCALING_BY_DURATION && durations.profile && durations.base)
		return durations;
	return (struct ratio){ 1, 1 };
}

static void comment_on_scale(struct query_result *result, double scale)
{
	const struct profile_range *range = profile_get_range(result->base);
	auto_buffer text = { 0 };

	if (!range->duration_ns)
		return;
	buffer_printf(&text, "The base covers %.3f s from ", (double)range->duration_ns / NS_PER_S);
	moment_print(&text, range->start_unix_ns);
	if (result->scaling == SCALING_BY_DURATION)
		buffer_printf(&text, ", and is scaled by %.6g.", scale);
	else if (result->scaling == SCALING_BY_RUNS && scale != 1)
		buffer_printf(&text, ", and is scaled from %u run%s of a command to %u.",
			      result->base_command_runs, result->base_command_runs == 1 ? "" : "s",
			      result->command_runs);
	else
		buffer_printf(&text, ", and is subtracted as it is.");
	profile_add_comment(result->profile, "%s", text.data);
}

static void comment_on_contents(const struct query *query, struct query_result *result)
{
	const struct profile_range *range = profile_get_range(result->base);
	size_t count;

	profile_get_samples(result->base, &count);
	if (!count)
		profile_add_comment(result->profile,
				    "The base is empty, so nothing is subtracted: %s.",
				    range->duration_ns || result->is_saved
					    ? "its filters match nothing"
					    : "nothing was recorded in its range");
	if (query->base_span.from_unix_ns && range->duration_ns)
		coverage_comment_on_time(result->base);
	/* Even over the same range, it can filter on a label that is gone. */
	coverage_comment_on_detail(result->base, &query->base_selection);
	profile_copy_comments(result->profile, result->base, "Base: ");
}

int base_scale(const struct query *query, struct query_result *result, double *scale,
	       struct buffer *problem)
{
	struct ratio ratio = choose_ratio(result);

	if (ratio.profile != ratio.base) {
		struct profile *scaled = profile_scale(result->base, ratio.profile, ratio.base);

		if (!scaled)
			return refuse(problem, "The base is too short to be scaled to the profile; "
					       "choose a longer one.");
		profile_free(result->base);
		result->base = scaled;
	}
	*scale = (double)ratio.profile / (double)ratio.base;
	comment_on_scale(result, *scale);
	comment_on_contents(query, result);
	return 0;
}
