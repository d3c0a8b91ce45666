/* Parameters that are each valid, but make no sense together. */
#pragma once

#include "server/query/query.h"

/* These take a query with its defaults, and return 0, or -EINVAL with a sentence in @problem. */

int contradictions_check_probes(const struct query *query, struct buffer *problem);
int contradictions_check_time(const struct query *query, struct buffer *problem);
int contradictions_check_output(const struct query *query, struct buffer *problem);
/* @selection is one of the query's two. */
int contradictions_check_filters(const struct query *query, const struct selection *selection,
				 struct buffer *problem);
