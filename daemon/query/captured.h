/* What a query chooses of a capture. */
#pragma once

#include "query/result.h"

/* Call once the capture of @query has ended well. @result must not outlive it. */
void captured_select(const struct query *query, struct query_result *result);
