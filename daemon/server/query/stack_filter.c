#include "server/query/stack_filter.h"

static bool narrow(bool *passes, const struct profile *profile, struct pattern *pattern,
		   bool keeps_matches, struct buffer *problem)
{
	if (!pattern)
		return true;

	auto_free bool *matches = pattern_match_stacks(pattern, profile);

	if (!matches) {
		buffer_printf(problem,
			      "The regular expression of %s takes too long to match; give one with "
			      "fewer repetitions inside or after each other.",
			      keeps_matches ? "focus" : "ignore");
		return false;
	}
	for (uint32_t id = 0; id <= profile_count(profile, PROFILE_STACKS); id++)
		passes[id] &= matches[id] == keeps_matches;
	return true;
}

bool *stack_filter_apply(const struct query *query, const struct profile *profile,
			 struct buffer *problem)
{
	size_t count = profile_count(profile, PROFILE_STACKS) + 1;
	auto_free bool *passes = xcalloc(count, sizeof(*passes));

	memset(passes, true, count);
	if (!narrow(passes, profile, query->focus, true, problem) ||
	    !narrow(passes, profile, query->ignore, false, problem))
		return NULL;
	return take_ptr(passes);
}
