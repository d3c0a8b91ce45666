#include "base/clock.h"
#include "server/query/query.h"

#include <errno.h>

#include "query_fixture.h"
#include "sample_profiles.h"
#include "server/query/help.h"

static int parse(const char *text, struct query *query, struct buffer *problem)
{
	return query_fixture_add(query, text, problem) ?: query_finish(query, problem);
}

static void the_default_is_thirty_seconds_of_cpu_as_pprof(void **state)
{
	auto_query query = { 0 };
	auto_buffer problem = { 0 };

	(void)state;
	assert_int_equal(parse("", &query, &problem), 0);
	assert_int_equal(query.span.next_ns, 30 * NS_PER_S);
	assert_string_equal(query.selection.type->name, "cpu");
	assert_string_equal(query.format->name, "pprof");
}

static void a_bad_parameter_gets_a_sentence_that_names_it_and_what_works(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{ "second=1", "\"second\" is unknown; use seconds, last, from, to, base_from" },
		{ "type!=cpu", "\"type!\" is unknown" },
		{ "base_type=cpu", "base_LABEL or a filter on pid, tid" },
		{ "min=1s", "\"min\" does not apply here" },
		{ "seconds=0", "seconds cannot be \"0\"; give a number from 1 to 3600." },
		{ "seconds=3601", "seconds cannot be" },
		{ "seconds=1&seconds=1", "seconds is repeated" },
		{ "last=0", "last cannot be" },
		{ "last=soon", "give a duration such as" },
		{ "from=2026-01-01T00:00:00", "with a zone" },
		{ "seconds=1&last=1m", "seconds and last each choose the time" },
		{ "from=@1&last=1m", "last and from each" },
		{ "from=0312", "could be a time of day, a date or Unix seconds" },
		{ "base_from=20270102", "give RFC 3339" },
		{ "from=03:12", "with a zone" },
		{ "to=@5", "to needs a start; give from" },
		{ "base_to=@5", "base_to needs a start; give base_from" },
		{ "from=@6&to=@5", "from is not before to" },
		{ "base_from=@5&base_to=@5", "base_from is not before base_to" },
		{ "from=2200-01-01T00:00:00Z", "from is in the future" },
		{ "type=heap", "give cpu, offcpu, wall, wakers, event or calls." },
		{ "event=a:b", "no event in type=cpu; drop it or use type=event." },
		{ "type=event&event=a:b&function=a:b",
		  "no function in type=event; drop it or use type=calls." },
		{ "type=event", "add event=sched:" },
		{ "type=calls", "add function=BINARY:GLOB." },
		{ "type=calls&capture=a&seconds=1", "add function=" },
		{ "type=event&event=", "event cannot be" },
		{ "type=calls&function=", "function cannot be" },
		{ "type=calls&function=a:b&function=a:c", "function is repeated" },
		{ "capture=a", "no capture in type=cpu" },
		{ "type=event&capture=", "capture cannot be" },
		{ "type=event&capture=a.b", "give up to 64 letters" },
		{ "type=event&event=a:b&last=1m",
		  "has no past, since its probes are set for the request; drop last" },
		{ "type=calls&capture=a&base_from=@5", "drop base_from" },
		{ "type=calls&function=a:b&format=text&report=waits",
		  "no report=waits of type=calls" },
		{ "type=calls&function=a:b&format=text&max_stacks=5", "drop max_stacks" },
		{ "type=event&event=a:b&reason=disk", "type=event has reason=disk" },
		{ "format=", "give pprof, folded, svg," },
		{ "report=tree&format=svg",
		  "no report in format=svg; drop it or use format=text or format=csv." },
		{ "node_threshold=0",
		  "no node_threshold in format=pprof; drop it or use format=dot." },
		{ "format=dot&edge_threshold=nan", "edge_threshold cannot be" },
		{ "format=dot&node_threshold=5", "from 0 to 1, or a percentage" },
		{ "format=text&report=waits",
		  "no report=waits of type=cpu; use type=offcpu or type=wall." },
		{ "format=csv&report=cpus&type=offcpu", "use type=cpu or type=wall." },
		{ "format=csv&report=threads&labels=comm", "add tid or thread to it." },
		{ "format=csv&report=waits&type=wall&max_stacks=9", "drop max_stacks" },
		{ "labels=comm,colour", "(\"colour\" is none of pid, tid" },
		{ "max_stacks=0", "max_stacks cannot be" },
		{ "focus=(", "focus cannot be \"(\" (" },
		{ "ignore=a)(b", "ignore cannot be" },
		{ "focus=", "give a regular expression" },
		{ "focus=a&focus=b", "with | between" },
		{ "pid=-1", "pid cannot be \"-1\"" },
		{ "base_pid=x", "base_pid cannot be" },
		{ "tid=4294967295", "tid cannot be" },
		{ "comm", "comm cannot be \"\"" },
		{ "state=idle", "give running, runnable or blocked." },
		{ "state=blocked",
		  "type=cpu has state=blocked; use type=offcpu, type=wall or type=wakers." },
		{ "reason=disk", "type=cpu has reason=disk; use type=offcpu" },
		{ "base_reason=disk", "type=cpu has base_reason=disk" },
		{ "idle=true", "type=cpu has idle=true" },
		{ "type=wakers&reason=cpu", "use type=offcpu or type=wall." },
		{ "type=offcpu&waker_comm=a", "has waker_comm=a; use type=wakers." },
		{ "cpu=1&type=offcpu", "has cpu=1; use type=cpu or type=wall." },
		{ "type=wall&cpu=1&state=blocked", "cpu=1 and state=blocked make no sense" },
		{ "type=wall&cpu=1&reason=lock", "cpu=1 and reason=lock" },
		{ "type=offcpu&state=blocked&reason=cpu", "state=blocked and reason=cpu" },
		{ "type=offcpu&state=blocked&reason=lock&base_reason=cpu",
		  "base_reason=cpu and state=blocked" },
		{ "type=wall&state!=running&state!=blocked&reason=lock",
		  "reason=lock and state!=blocked" },
		{ "type=wall&idle!=true&idle!=false", "idle!=true and idle!=false" },
		{ "state!=running", "exclude every sample of type=cpu" },
		{ "pid=01&pid!=1", "pid=1 and pid!=1" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_query query = { 0 };
		auto_buffer problem = { 0 };

		assert_int_equal(parse(cases[i][0], &query, &problem), -EINVAL);
		assert_contains(problem.data, cases[i][1]);
	}
}

static void each_kind_has_its_own_defaults(void **state)
{
	auto_query stalls = query_fixture(&query_kind_stalls, "");
	auto_query next = query_fixture(&query_kind_stalls, "seconds=2");
	auto_query scrape = query_fixture(&query_kind_scrape, "");
	auto_query chosen = query_fixture(&query_kind_scrape, "labels=pid,comm&max_stacks=7");
	auto_query cpus = query_fixture(&query_kind_scrape, "format=csv&report=cpus");

	(void)state;
	assert_int_equal(stalls.span.last_ns, 300 * NS_PER_S);
	assert_int_equal(stalls.selection.min_stall_ns, 10 * NS_PER_MS);
	assert_int_equal(stalls.limit, 100);
	assert_int_equal(next.span.last_ns, 0);
	assert_int_equal(scrape.max_stacks, 5000);
	assert_true(scrape.selection.dropped_labels & LABEL_BIT(LABEL_PID));
	assert_int_equal(chosen.max_stacks, 7);
	assert_int_equal(LABEL_ALL_BITS & ~chosen.selection.dropped_labels,
			 LABEL_BIT(LABEL_PID) | LABEL_BIT(LABEL_COMM));
	assert_false(cpus.selection.dropped_labels & LABEL_BIT(LABEL_CPU));
}

static void each_kind_refuses_what_means_nothing_to_it(void **state)
{
	static const char *const own_names[] = { "step", NULL };
	static const struct query_kind own = { QUERY_PAST, .own_names = own_names };
	static const struct {
		const struct query_kind *kind;
		const char *text, *words;
	} cases[] = {
		{ &query_kind_stalls, "type=cpu",
		  "\"type\" does not apply here; use seconds, last" },
		{ &query_kind_stalls, "waker_comm=a", "does not apply here" },
		{ &query_kind_stalls, "base_comm=a", "does not apply here" },
		{ &query_kind_stalls, "state=running", "No stall has state=running" },
		{ &query_kind_stalls, "cpu=0", "\"cpu\" does not apply here" },
		{ &query_kind_stalls, "min=10", "with its unit" },
		{ &query_kind_stalls, "limit=0", "from 1 to 10000." },
		{ &query_kind_stalls, "ongoing=yes", "give true or false." },
		{ &query_kind_threads, "last=1m", "use focus, ignore or a filter on pid" },
		{ &query_kind_threads, "state=running&reason=lock", "make no sense together" },
		{ &own, "pid=1", "use last, from, to or step." },
		{ &own, "step=1&step=2", "step is repeated" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_query query = { .kind = cases[i].kind };
		auto_buffer problem = { 0 };

		assert_int_equal(parse(cases[i].text, &query, &problem), -EINVAL);
		assert_contains(problem.data, cases[i].words);
	}
}

static void a_base_without_an_end_is_as_long_as_the_profile(void **state)
{
	auto_query last = query_fixture(NULL, "last=1m&base_from=@100");
	auto_query earlier = query_fixture(NULL, "from=@10&to=@15&base_from=@100");

	(void)state;
	assert_int_equal(last.base_span.to_unix_ns, 160 * NS_PER_S);
	assert_int_equal(earlier.base_span.to_unix_ns, 105 * NS_PER_S);
	assert_ptr_equal(query_latest_span(&last), &last.span);
	assert_ptr_equal(query_latest_span(&earlier), &earlier.base_span);
}

static void try_offered_values(void *count, const struct query_help *help)
{
	for (const char *const *choice = help->choices; *choice; choice++) {
		auto_query query = { 0 };

		assert_int_equal(query_add(&query, help->name, *choice, &(struct buffer){ 0 }), 0);
		++*(int *)count;
	}
}

static void every_value_that_help_offers_is_taken(void **state)
{
	int count = 0;

	(void)state;
	query_describe(&query_kind_profile, try_offered_values, &count);
	assert_true(count > 50);
}

static void filters_are_limited_in_length_and_number(void **state)
{
	auto_query query = { 0 };
	auto_buffer problem = { 0 };
	auto_free char *value = xasprintf("%*s", QUERY_MAX_VALUE_BYTES + 1, "");

	(void)state;
	assert_int_equal(query_add(&query, "exe", value, &problem), -EINVAL);
	for (int i = 0; i < SELECTION_MAX_FILTERS; i++)
		assert_int_equal(query_add(&query, "exe", value + 1, &problem), 0);
	assert_int_equal(query_add(&query, "exe", "x", &problem), -EINVAL);
	assert_contains(problem.data, "at most 4096 bytes");
	assert_contains(problem.data, "at most 64 in all");
}

/* Tries the selection on every kind of sample that the pieces below can tell apart. */
static bool can_match(const struct selection *selection)
{
	static const char *const kinds[] = { "state=running cpu=0", "state=running cpu=1",
					     "state=runnable reason=cpu",
					     "state=blocked reason=lock",
					     "state=blocked reason=disk" };
	scoped(profile) *profile = profile_new();
	bool matches = false;

	for (size_t i = 0; i < 2 * COUNT_OF(kinds); i++) {
		auto_free char *labels = xasprintf("%s comm=%s", kinds[i / 2], i % 2 ? "a" : "b");

		sample_add(profile, "f", labels, 1);
		matches |=
			selection_matches(selection, profile, profile_get_labels(profile, i + 1));
	}
	return matches;
}

static void an_accepted_query_can_match_and_order_does_not_matter(void **state)
{
	static const char *const pieces[] = { "type=cpu",       "type=offcpu",     "type=wall",
					      "state=running",  "state=blocked",   "state!=running",
					      "state!=blocked", "state!=runnable", "cpu=0",
					      "cpu!=0",         "comm=a",          "comm!=a",
					      "seconds=5",      "reason=lock",     "reason=cpu",
					      "reason!=lock" };
	int accepted = 0;

	(void)state;
	srandom(6);
	for (int round = 0; round < 2000; round++) {
		const char *p[4];

		for (size_t i = 0; i < COUNT_OF(p); i++)
			p[i] = pieces[random() % COUNT_OF(pieces)];

		auto_free char *forward = xasprintf("%s&%s&%s&%s", p[0], p[1], p[2], p[3]);
		auto_free char *backward = xasprintf("%s&%s&%s&%s", p[3], p[2], p[1], p[0]);
		auto_query query = { 0 };
		auto_query reversed = { 0 };
		auto_buffer problem = { 0 };
		int r = parse(forward, &query, &problem);

		assert_int_equal(r == 0, problem.size == 0);
		assert_int_equal(parse(backward, &reversed, &problem), r);
		assert_true(r < 0 || can_match(&query.selection));
		accepted += r == 0;
	}
	assert_in_range(accepted, 200, 1800);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_default_is_thirty_seconds_of_cpu_as_pprof),
		cmocka_unit_test(a_bad_parameter_gets_a_sentence_that_names_it_and_what_works),
		cmocka_unit_test(each_kind_has_its_own_defaults),
		cmocka_unit_test(each_kind_refuses_what_means_nothing_to_it),
		cmocka_unit_test(a_base_without_an_end_is_as_long_as_the_profile),
		cmocka_unit_test(every_value_that_help_offers_is_taken),
		cmocka_unit_test(filters_are_limited_in_length_and_number),
		cmocka_unit_test(an_accepted_query_can_match_and_order_does_not_matter),
	};

	return cmocka_run_group_tests_name("query", tests, NULL, NULL);
}
