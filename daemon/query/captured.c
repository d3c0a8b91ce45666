#include "query/captured.h"

#include "collect/capture.h"
#include "profile/merge.h"

static struct profile *select_from(const struct profile *all, const struct selection *selection)
{
	struct profile *profile = profile_new();

	profile_merge(profile, all, selection);
	return profile;
}

void captured_select(const struct query *query, struct query_result *result)
{
	struct capture_outcome outcome = capture_get_outcome(query->capture);

	*result = (struct query_result){
		.profile = select_from(outcome.profile, &query->selection),
		.base = query->has_base ? select_from(outcome.profile, &query->base_selection)
					: NULL,
		.functions = outcome.functions,
		.type = outcome.is_untimed ? &profile_type_untimed_calls : NULL,
	};
	profile_copy_comments(result->profile, outcome.profile, "");
}
