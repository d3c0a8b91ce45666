#include "query_fixture.h"

#include "unit.h"

int query_fixture_add(struct query *query, const char *text, struct buffer *problem)
{
	auto_free char *copy = xstrdup(text);
	int r = 0;

	for (char *rest = *copy ? copy : NULL; rest && r == 0;) {
		char *value = strsep(&rest, "&");
		const char *name = strsep(&value, "=");

		r = query_add(query, name, value ?: "", problem);
	}
	return r;
}

struct query query_fixture(const struct query_kind *kind, const char *text)
{
	struct query query = { .kind = kind };
	auto_buffer problem = { 0 };

	if (query_fixture_add(&query, text, &problem) < 0 || query_finish(&query, &problem) < 0)
		fail_msg("%s: %s", text, problem.data);
	return query;
}
