/* A request's parameters, through to its answer from one window. An input is a byte that chooses
 * the kind of request, and a query string without escapes, which are libmicrohttpd's to undo. */
#include <errno.h>

#include "../unit/sample_history.h"
#include "profile/merge.h"
#include "profiles.h"
#include "server/http/routes/api.h"
#include "server/query/moment.h"
#include "server/query/parameters.h"
#include "server/query/wait_list.h"

static const struct query_kind *const kinds[] = {
	&query_kind_profile, &query_kind_scrape, &query_kind_stalls, &query_kind_threads,
	&api_kind_profile,   &api_kind_labels,   &api_kind_timeline,
};

static void add_seed(const char *before, const char *name, const char *value)
{
	for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
		auto_buffer seed = { 0 };

		buffer_printf(&seed, "%c%s%s=%s", (int)kind, before, name, value);
		fuzz_add_seed(&seed);
	}
}

void fuzz_seed(void)
{
	static const char *const values[] = { "2",
					      "1h30m",
					      "1.5 days",
					      "@1015",
					      "20270102",
					      "1H30M",
					      "now-5m",
					      "0.5%",
					      "f1|^f2$",
					      "comm,pid",
					      "2023-11-14T23:13:20.5+01:00" };

	for (const struct parameter *parameter = parameter_table; parameter->name; parameter++) {
		for (size_t i = 0; parameter->get_choice && parameter->get_choice(i); i++) {
			add_seed("", parameter->name, parameter->get_choice(i));
			add_seed("type=wall&format=text&", parameter->name,
				 parameter->get_choice(i));
		}
		for (size_t i = 0; !parameter->get_choice && i < COUNT_OF(values); i++)
			add_seed("", parameter->name, values[i]);
	}
	add_seed("type=calls&capture=a&", "function", "libc:mall*");
	add_seed("type=event&event=page-faults&", "event", "sched:sched_switch,/bin/a:b:c");
	for (const struct label *label = label_table; label < label_table + LABEL_COUNT; label++) {
		add_seed("type=wall&", label->name, label->choices ? *label->choices : "1");
		add_seed("last=1m&format=svg&comm!=a&" BASE_PREFIX, label->name, "1");
	}
}

/* A time is printed to the microsecond. */
static void check_moment(uint64_t unix_ns)
{
	auto_buffer text = { 0 };
	uint64_t again_ns;

	moment_print(&text, unix_ns);
	require(moment_parse(text.data, 1, &again_ns) && again_ns / 1000 == unix_ns / 1000);
}

static void check_query(const struct query *query)
{
	const struct time_span *span = &query->span;

	require(!!span->next_ns + !!span->last_ns + !!span->from_unix_ns <= 1);
	require(span->next_ns <= QUERY_MAX_SECONDS * NS_PER_S);
	require(!span->to_unix_ns || span->from_unix_ns < span->to_unix_ns);
	require(query->max_stacks <= QUERY_MAX_COUNT && query->limit <= QUERY_MAX_LIMIT);
	require(query->node_threshold >= 0 && query->node_threshold <= 1);
	require(query->selection.filters.count <= SELECTION_MAX_FILTERS);
	check_moment(span->from_unix_ns);
	check_moment(query->base_span.to_unix_ns);
}

static struct profile *select_from_window(const struct selection *selection)
{
	static struct profile *window;
	struct profile *selected = profile_new();

	window = window ?: rig_window(RIG_START_UNIX_NS, 10 * NS_PER_S, 8);
	profile_merge(selected, window, selection);
	return selected;
}

static void check_waits(const struct query *query)
{
	auto_buffer problem = { 0 };
	auto_buffer json = { 0 };
	scoped(wait_list) *list =
		wait_list_new(query, select_from_window(&query->selection), &problem);

	require(!list == !!problem.size);
	while (list && wait_list_write(list, &json))
		continue;
	if (list)
		check_json(&json);
}

void fuzz_run(struct cursor input)
{
	auto_query query = { .kind = kinds[cursor_unsigned(&input, 1) % COUNT_OF(kinds)] };
	auto_query_result result = { 0 };
	auto_buffer problem = { 0 };
	int r = fuzz_add_parameters(&query, input, &problem) ?: query_finish(&query, &problem);

	require(r == 0 ? !problem.size : r == -EINVAL && problem.size);
	if (r < 0)
		return;
	check_query(&query);
	if (query.kind->parts & (SELECT_STALLS | SELECT_THREADS) && !query.selection.type)
		check_waits(&query);
	if (!query.format || (query.selection.type && query.selection.type->is_probed))
		return;
	result.profile = select_from_window(&query.selection);
	result.base = query.has_base ? select_from_window(&query.base_selection) : NULL;
	check_rendering(&query, &result);
}
