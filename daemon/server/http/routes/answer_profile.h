/* The reply to a request for a profile. */
#pragma once

#include "server/http/replier.h"
#include "server/query/result.h"

replier_answer_fn answer_profile;

/* Returns what @selection chooses of @span, which is one of the two of @query. */
struct profile *answer_select_span(struct history *history, const struct history_hold *hold,
				   const struct query *query, const struct time_span *span,
				   const struct selection *selection);
/* The first step of answer_profile(): fills @result with the profile and the base that @query
 * chooses. */
void answer_profile_select(struct history *history, const struct history_hold *hold,
			   const struct query *query, struct query_result *result);
