/* focus= and ignore=. */
#pragma once

#include "server/query/query.h"

#define STACK_FILTER_LEAVES_NOTHING "No stack passes focus and ignore."

/* Returns, for each stack ID of @profile from 0, whether it passes both; the caller frees that.
 * Returns NULL with a sentence in @problem if one of them costs too much. */
bool *stack_filter_apply(const struct query *query, const struct profile *profile,
			 struct buffer *problem);
