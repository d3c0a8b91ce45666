#include "api/api.h"
#include "api/packed.h"
#include "http/answer_profile.h"

/* The rest would only keep equal stacks apart. */
#define DRAWN_LABELS                                                                               \
	(LABEL_BIT(LABEL_COMM) | LABEL_BIT(LABEL_WAKER_COMM) | LABEL_BIT(LABEL_STATE) |            \
	 LABEL_BIT(LABEL_REASON))

const struct query_kind api_kind_profile = {
	.groups = QUERY_TIME | QUERY_BASE | QUERY_TYPE | QUERY_FILTERS | QUERY_PATTERNS |
		  QUERY_SIZE | QUERY_PROBES,
	.defaults = "last=15m&max_stacks=200000",
	.dropped_labels = LABEL_ALL_BITS & ~DRAWN_LABELS,
};

void api_answer_profile(struct history *history, const struct history_hold *hold,
			const struct query *query, struct reply *reply)
{
	auto_query_result result = { 0 };
	auto_buffer problem = { 0 };

	answer_profile_select(history, hold, query, &result);
	if (query_refine(query, &result, &problem) < 0)
		reply_refuse(reply, MHD_HTTP_BAD_REQUEST, "%s", problem.data);
	else
		api_reply(reply, packed_profile(result.profile, result.base));
}
