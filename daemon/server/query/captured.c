#include "server/query/captured.h"

#include "link/captures.h"
#include "profile/merge.h"

struct profile *captured_select_part(const struct query *query, const struct selection *selection)
{
	struct profile *profile = profile_new();

	profile_merge(profile, capture_get_outcome(query->capture)->profile, selection);
	return profile;
}

void captured_select(const struct query *query, struct query_result *result)
{
	const struct capture_outcome *outcome = capture_get_outcome(query->capture);

	*result = (struct query_result){
		.profile = captured_select_part(query, &query->selection),
		.base = query->has_base ? captured_select_part(query, &query->base_selection)
					: NULL,
		.functions = probed_functions_copy(&outcome->functions),
		.type = outcome->is_untimed ? query->selection.type->untimed : NULL,
	};
	profile_copy_comments(result->profile, outcome->profile, "");
}
