#include "server/query/result.h"

#include <errno.h>

#include "base/clock.h"
#include "profile/merge.h"
#include "profile/scale.h"
#include "query_fixture.h"
#include "sample_profiles.h"

/* Does what a route does, with @base_window in place of a base range. */
static struct query_result select_result(const struct query *query, const struct profile *window,
					 const struct profile *base_window)
{
	struct query_result result = { profile_new(),
				       .base = query->has_base ? profile_new() : NULL };

	profile_merge(result.profile, window, &query->selection);
	if (result.base)
		profile_merge(result.base, base_window ?: window, &query->base_selection);
	return result;
}

static struct query_result refine(const char *text, const struct profile *window,
				  const struct profile *base_window)
{
	auto_query query = query_fixture(NULL, text);
	struct query_result result = select_result(&query, window, base_window);

	assert_int_equal(query_refine(&query, &result, &(struct buffer){ 0 }), 0);
	return result;
}

static int64_t weigh(const char *text, const struct profile *window)
{
	auto_query_result result = refine(text, window, NULL);

	return sample_weight(result.profile, 0, NULL);
}

static void focus_keeps_and_ignore_drops_stacks_by_any_function(void **state)
{
	scoped(profile) *window = profile_new();

	(void)state;
	sample_add(window, "main parse malloc", "state=running", 1);
	sample_add(window, "main parse_all", "state=running", 2);
	sample_add(window, "main naïve<T>::run malloc", "state=running", 4);
	assert_int_equal(weigh("focus=parse", window), 3);
	assert_int_equal(weigh("focus=^parse$", window), 1);
	assert_int_equal(weigh("focus=^arse", window), 0);
	assert_int_equal(weigh("focus=(?i)ALL$|na.ve", window), 6);
	assert_int_equal(weigh("focus=\\Q<T>::", window), 4);
	assert_int_equal(weigh("ignore=malloc", window), 2);
	assert_int_equal(weigh("focus=malloc&ignore=parse", window), 4);

	auto_query_result result = refine("focus=absent", window, NULL);
	auto_free char *comments = sample_comments(result.profile);

	assert_contains(comments, "The filters match nothing");
	assert_null(strstr(comments, "No thread"));
}

static void a_pattern_that_backtracks_without_end_is_refused(void **state)
{
	scoped(profile) *window = profile_new();
	auto_query query = query_fixture(NULL, "ignore=(0+)+\\d[a-z]");
	auto_free char *name = xasprintf("%04000d", 0);
	auto_buffer problem = { 0 };

	(void)state;
	sample_add(window, name, "state=running", 1);

	auto_query_result result = select_result(&query, window, NULL);

	assert_int_equal(query_refine(&query, &result, &problem), -EINVAL);
	assert_contains(problem.data, "of ignore takes too long");
	assert_int_equal(weigh("focus=0.*0$", window), 1);
}

static void scaling_errs_by_under_one_in_each_sample_and_in_the_total(void **state)
{
	(void)state;
	for (unsigned seed = 1; seed <= 30; seed++) {
		srandom(seed);

		scoped(profile) *profile = sample_random_profile(100);
		int64_t up = 1 + random() % 100000, down = 1 + random() % 100000;

		sample_add(profile, "freed", "comm=a", -random());

		scoped(profile) *scaled = profile_scale(profile, up * NS_PER_S, down * NS_PER_S);
		size_t count;
		const struct profile_sample *before = profile_get_samples(profile, &count);
		const struct profile_sample *after = profile_get_samples(scaled, &count);

		for (size_t i = 0; i < count; i++) {
			assert_true(llabs(after[i].weight * down - before[i].weight * up) < down);
			assert_true(llabs(after[i].count * down - before[i].count * up) < down);
		}
		assert_true(llabs(sample_weight(scaled, 0, NULL) * down -
				  sample_weight(profile, 0, NULL) * up) <= down / 2);
		assert_null(profile_scale(profile, INT64_MAX, 1));
	}
}

static void the_same_load_for_longer_subtracts_to_nothing(void **state)
{
	(void)state;
	for (unsigned seed = 1; seed <= 20; seed++) {
		srandom(seed);

		scoped(profile) *window = sample_random_profile(100);
		scoped(profile) *longer = profile_new();

		profile_range(window)->duration_ns = 1 + random();
		for (unsigned i = 0; i <= seed % 7; i++)
			profile_merge(longer, window, &(struct selection){ 0 });

		auto_query_result result =
			refine(seed % 2 ? "type=wall&base_from=@1&ignore=cold&comm!=p1"
					: "type=wall&base_from=@1&max_stacks=20",
			       window, longer);
		auto_free char *text = sample_folded(result.profile);
		auto_free char *base_text = sample_folded(result.base);

		assert_true(*text);
		assert_string_equal(text, base_text);
	}
}

static void a_base_label_replaces_the_filter_on_it_and_keeps_the_others(void **state)
{
	scoped(profile) *window = profile_new();

	(void)state;
	sample_add(window, "f", "state=running comm=app build_id=new", 1);
	sample_add(window, "f", "state=running comm=app build_id=old", 2);
	sample_add(window, "f", "state=running comm=other build_id=old", 4);
	sample_add(window, "f", "state=blocked comm=app build_id=old", 8);

	auto_query_result result = refine("comm=app&build_id=new&base_build_id=old", window, NULL);
	auto_query_result rest = refine("comm=app&base_comm!=app", window, NULL);
	auto_query_result none = refine("base_comm=absent", window, NULL);
	auto_free char *comments = sample_comments(none.profile);

	assert_int_equal(sample_weight(result.profile, 0, NULL), 1);
	assert_int_equal(sample_weight(result.base, 0, NULL), 2);
	assert_int_equal(sample_weight(rest.base, 0, NULL), 4);
	assert_contains(comments, "The base is empty");
}

static void max_stacks_gives_up_labels_with_many_values_before_stacks(void **state)
{
	scoped(profile) *window = profile_new();

	(void)state;
	for (int tid = 0; tid < 100; tid++) {
		auto_free char *labels = xasprintf("state=running comm=a pid=7 tid=%d", tid);

		sample_add(window, tid % 2 ? "main odd" : "main even", labels, 1);
	}

	auto_query_result result = refine("max_stacks=10", window, NULL);
	auto_query_result threads = refine("max_stacks=10&format=csv&report=threads", window, NULL);
	auto_free char *text = sample_folded(result.profile);
	auto_free char *comments = sample_comments(result.profile);

	assert_string_equal(text, "a;main;even 50\na;main;odd 50\n");
	assert_int_equal(sample_weight(result.profile, LABEL_PID, "7"), 100);
	assert_contains(comments, "no sample has the label tid.");
	assert_int_equal(sample_weight(threads.profile, LABEL_TID, ""), 91);
	assert_int_equal(sample_weight(threads.profile, 0, NULL), 100);
}

static char *render(const char *text, const struct profile *window,
		    const struct profile *base_window)
{
	auto_query query = query_fixture(NULL, text);
	auto_query_result result = select_result(&query, window, base_window);
	struct buffer out = { 0 };

	assert_int_equal(query_render(&query, &result, &out, &(struct buffer){ 0 }), 0);
	return out.data;
}

static void a_recording_gets_no_advice_that_needs_a_daemon(void **state)
{
	scoped(profile) *window = profile_new();
	auto_query query = query_fixture(NULL, "");

	(void)state;
	sample_add(window, "[truncated] ?x@/a.so", "state=running", 1);
	for (int is_recorded = 0; is_recorded < 2; is_recorded++) {
		auto_query_result result = select_result(&query, window, NULL);

		result.is_recorded = is_recorded;
		assert_int_equal(query_refine(&query, &result, &(struct buffer){ 0 }), 0);

		auto_free char *comments = sample_comments(result.profile);

		assert_contains(comments, "do not strip the file.");
		assert_int_equal(!strstr(comments, "DEBUGINFOD_URLS"), is_recorded);
		assert_int_equal(!strstr(comments, "/metrics"), is_recorded);
	}
}

static void what_a_base_lacks_is_said_once(void **state)
{
	scoped(profile) *window = profile_new();
	scoped(profile) *old = profile_new();

	(void)state;
	sample_add(window, "f", "state=running pid=7", 1);
	sample_add(old, "f", "state=running", 1);
	profile_range(window)->duration_ns = NS_PER_S;
	*profile_range(old) = (struct profile_range){ .duration_ns = NS_PER_S,
						      .past = { .aged_labels = LABEL_BIT(LABEL_PID),
								.damaged_count = 1 } };

	auto_free char *text = render("format=text&pid=7&base_from=@1", window, old);

	assert_contains(text, "Base: Part of the stored history is damaged");
	assert_contains(text, "Base: To stay within --max-disk");
	assert_contains(text, "filters could not see");
	assert_null(strstr(strstr(text, "is damaged") + 1, "is damaged"));
}

static void waiting_is_not_called_running_when_the_state_is_dropped(void **state)
{
	scoped(profile) *window = profile_new();

	(void)state;
	sample_add(window, "f", "state=running comm=a", 1);
	sample_add(window, "f", "state=blocked comm=a", 10);

	auto_free char *with =
		render("type=wall&format=csv&report=processes&labels=comm,state", window, NULL);
	auto_free char *without =
		render("type=wall&format=csv&report=processes&labels=comm", window, NULL);

	assert_contains(with, "\n11,1,10,,a,");
	assert_contains(without, "\n11,,a,");
	assert_null(strstr(without, "running"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(focus_keeps_and_ignore_drops_stacks_by_any_function),
		cmocka_unit_test(a_pattern_that_backtracks_without_end_is_refused),
		cmocka_unit_test(scaling_errs_by_under_one_in_each_sample_and_in_the_total),
		cmocka_unit_test(the_same_load_for_longer_subtracts_to_nothing),
		cmocka_unit_test(a_base_label_replaces_the_filter_on_it_and_keeps_the_others),
		cmocka_unit_test(max_stacks_gives_up_labels_with_many_values_before_stacks),
		cmocka_unit_test(a_recording_gets_no_advice_that_needs_a_daemon),
		cmocka_unit_test(what_a_base_lacks_is_said_once),
		cmocka_unit_test(waiting_is_not_called_running_when_the_state_is_dropped),
	};

	return cmocka_run_group_tests_name("result", tests, NULL, NULL);
}
