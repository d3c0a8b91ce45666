/* Queries for tests, written as in a URL but without escapes. */
#pragma once

#include "server/query/query.h"

/* Adds the parameters of @text. Returns what query_add() does. */
int query_fixture_add(struct query *query, const char *text, struct buffer *problem);
/* Returns a finished query, and fails the test if it is refused. */
struct query query_fixture(const struct query_kind *kind, const char *text);
