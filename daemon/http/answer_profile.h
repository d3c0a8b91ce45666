/* The reply to a request for a profile. */
#pragma once

#include "http/replier.h"
#include "query/result.h"

replier_answer_fn answer_profile;

/* Its first step: fills @result with the profile and the base that @query chooses. */
void answer_profile_select(struct history *history, const struct history_hold *hold,
			   const struct query *query, struct query_result *result);
