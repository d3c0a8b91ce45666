/* For targets whose results are profiles: what must hold of one, and of its written forms. */
#pragma once

#include "fuzz.h"
#include "server/query/result.h"

/* Adds "name=value&name=value" to @query. Returns what query_add() does. */
int fuzz_add_parameters(struct query *query, struct cursor text, struct buffer *problem);

/* Checks that all IDs exist and all strings are UTF-8. Returns the weight of the samples. */
int64_t check_profile(const struct profile *profile);
/* Renders @result, and checks that its weight stays and that the output is well-formed. */
void check_rendering(const struct query *query, struct query_result *result);
void check_json(const struct buffer *text);
