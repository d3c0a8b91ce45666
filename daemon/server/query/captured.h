/* What a query chooses of a capture. */
#pragma once

#include "server/query/result.h"

/* Call once the capture of @query has ended well. */
void captured_select(const struct query *query, struct query_result *result);
/* The same with another @selection, and without comments. The caller frees it. */
struct profile *captured_select_part(const struct query *query, const struct selection *selection);
