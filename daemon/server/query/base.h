/* Making the base of a difference comparable with its profile. */
#pragma once

#include "server/query/result.h"

/* Scales the base as result->scaling says, and comments on it. Returns 0 with the factor in
 * *@scale, or -EINVAL with one sentence in @problem. */
int base_scale(const struct query *query, struct query_result *result, double *scale,
	       struct buffer *problem);
