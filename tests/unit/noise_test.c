/* Differences between saved profiles: their scale, and what sampling explains of them. */
#include "server/analysis/noise.h"

#include <glib.h>
#include <math.h>

#include "base/clock.h"
#include "query_fixture.h"
#include "sample_profiles.h"
#include "server/query/saved.h"

#define PERIOD_NS (10 * NS_PER_MS)

enum {
	TRIALS = 4000
};

/* Returns the weight that independent samples of @step_ns give to a true time of @mean_ns. */
static int64_t draw(double mean_ns, double step_ns)
{
	int64_t count = 0;

	if (!step_ns)
		return llround(mean_ns);
	for (double at_ns = 0; (at_ns -= step_ns * log(1 - drand48())) < mean_ns;)
		count++;
	return llround((double)count * step_ns);
}

/* Returns the share of trials whose change is left unmarked. */
static double share_unmarked(const struct noise *noise, double running_ns, double waiting_ns,
			     double growth)
{
	int unmarked = 0;

	for (int trial = 0; trial < TRIALS; trial++) {
		struct weight weight = { .waiting =
						 draw(growth * waiting_ns, noise->profile.waiting),
					 .base_waiting = draw(waiting_ns, noise->base.waiting) };

		weight.value = weight.waiting + draw(growth * running_ns, noise->profile.running);
		weight.base = weight.base_waiting + draw(running_ns, noise->base.running);
		unmarked += weight.value != weight.base && !noise_explains(noise, weight);
	}
	return (double)unmarked / TRIALS;
}

static void chance_is_left_unmarked_about_once_in_a_hundred_times_at_most(void **state)
{
	static const struct noise noises[] = {
		{ { 1e7, 0 }, { 1e7, 0 } },     { { 1e7, 0 }, { 1e6, 0 } },
		{ { 1e6, 0 }, { 1e7, 0 } },     { { 1e7, 0 }, { 1e7 / 3, 0 } },
		{ { 1e7, 1e6 }, { 1e7, 4e6 } }, { { 1e7, 2e7 }, { 1e7, 0 } },
	};
	static const double means_ns[] = { 1e6, 1e7, 4e7, 2e8, 1e9 };

	(void)state;
	srand48(1);
	for (size_t i = 0; i < COUNT_OF(noises); i++)
		for (size_t j = 0; j < COUNT_OF(means_ns); j++)
			assert_true(share_unmarked(&noises[i], means_ns[j], means_ns[j], 1) <
				    0.016);
	/* Nor is the mark much wider than it must be. */
	assert_true(share_unmarked(&noises[0], 4e9, 0, 1) > 0.004);
}

static void a_real_change_is_left_unmarked(void **state)
{
	static const struct noise noise = { { 1e7, 0 }, { 1e7, 0 } };

	(void)state;
	srand48(2);
	assert_true(share_unmarked(&noise, 1e9, 0, 2) > 0.99);
	assert_true(share_unmarked(&noise, 1e9, 0, 0.5) > 0.9);
	assert_true(share_unmarked(&noise, 0, 1e9, 1.000001) == 1);
}

static struct buffer render(const char *text, const struct saved_profile *saved,
			    const struct saved_profile *base)
{
	auto_query query = { 0 };
	auto_query_result result = { 0 };
	auto_buffer problem = { 0 };
	struct buffer out = { 0 };

	assert_int_equal(query_fixture_add(&query, text, &problem), 0);
	assert_int_equal(saved_profile_select(saved, base, &query, &result, &problem), 0);
	assert_int_equal(query_render(&query, &result, &out, &problem), 0);
	return out;
}

static void add_bytes(struct saved_profile *sum, struct buffer bytes)
{
	auto_saved_profile file = { 0 };
	auto_buffer problem = { 0 };

	assert_int_equal(pprof_read(bytes.data, bytes.size, NULL, &file, &problem), 0);
	assert_int_equal(saved_profile_add(sum, &file, "a.pb.gz", &problem), 0);
	buffer_clear(&bytes);
}

/* Adds a file that is busy throughout, as `dwell record` or a daemon would write it. Waits are
 * sampled as coarsely as running time. */
static void add_file(struct saved_profile *sum, const char *type, bool is_run, int64_t work_samples,
		     int64_t rest_samples)
{
	auto_free char *text = xasprintf("type=%s", type);
	auto_query query = query_fixture(NULL, text);
	auto_query_result result = { profile_new(), .command_runs = is_run };
	const char *labels =
		strcmp(type, "cpu") == 0 ? "state=running comm=a" : "state=blocked comm=a";
	struct buffer bytes = { 0 };

	sample_add(result.profile, "main work", labels, work_samples * (int64_t)PERIOD_NS);
	sample_add(result.profile, "main rest", labels, rest_samples * (int64_t)PERIOD_NS);
	*profile_range(result.profile) =
		(struct profile_range){ .duration_ns = (work_samples + rest_samples) * PERIOD_NS,
					.period_ns = PERIOD_NS,
					.sampled_below_ns = PERIOD_NS };
	assert_int_equal(query_render(&query, &result, &bytes, &(struct buffer){ 0 }), 0);
	add_bytes(sum, bytes);
}

static void assert_shows(const char *text, const struct saved_profile *saved,
			 const struct saved_profile *base, const char *words)
{
	auto_buffer out = render(text, saved, base);

	assert_contains(out.data, words);
}

static void runs_compare_by_their_totals_and_ranges_by_their_rates(void **state)
{
	auto_saved_profile short_run = { 0 };
	auto_saved_profile long_run = { 0 };
	auto_saved_profile short_range = { 0 };
	auto_saved_profile long_range = { 0 };

	(void)state;
	add_file(&short_run, "cpu", true, 50, 50);
	add_file(&long_run, "cpu", true, 100, 100);
	add_file(&short_range, "cpu", false, 50, 50);
	add_file(&long_range, "cpu", false, 100, 100);
	assert_shows("format=text", &long_run, &short_run, "(+1.00 s, +100.0%)\n");
	assert_shows("format=text", &long_run, &short_range, "(+1.00 s, +100.0%)\n");
	assert_shows("format=text", &long_range, &short_run, "(+1.00 s, +100.0%)\n");
	assert_shows("format=text", &long_range, &short_range, "(no change)");
}

static void merged_runs_compare_run_for_run_even_when_saved_again(void **state)
{
	auto_saved_profile one = { 0 };
	auto_saved_profile many = { 0 };
	auto_saved_profile again = { 0 };

	(void)state;
	add_file(&one, "cpu", true, 100, 100);
	for (int i = 0; i < SAVED_MAX_COMMENTS; i++)
		add_file(&many, "cpu", true, 50, 50);
	add_bytes(&again, render("format=pprof", &many, NULL));
	assert_shows("format=text", &one, &many, "1.00 s → 2.00 s");
	assert_shows("format=text", &one, &again, "1.00 s → 2.00 s");
}

static void every_report_marks_what_sampling_explains(void **state)
{
	static const char *const cases[][3] = {
		{ "format=text", "~+30.0 ms", " +1.00 s" },
		{ "format=text&focus=rest", "+3.0%) ~ sampling noise", "~ marks" },
		{ "format=text&report=lines", "~+30.0 ms", " +1.00 s" },
		{ "format=text&report=callers", "~+30.0 ms", " +1.00 s" },
		{ "format=text&report=tree", "~+30.0 ms", " +1.00 s" },
		{ "format=text&report=hotpath&focus=rest", "~+30.0 ms", "~ marks" },
		{ "format=text&report=modules&focus=rest", "~+30.0 ms", "~ marks" },
		{ "format=text&report=processes&focus=rest", "~+30.0 ms", "~ marks" },
		{ "format=text&labels=comm", "~+30.0 ms", " +1.00 s" },
		{ "format=csv", "rest,,,true,true\n", "work,,,false,false\n" },
		{ "format=dot", "  ~+30.0 ms", "  +1.00 s" },
		{ "format=svg", "+3.0%) ~ sampling noise", "+100.0%)\n" },
	};
	static const char *const types[] = { "cpu", "offcpu", "wall" };

	(void)state;
	for (size_t type = 0; type < COUNT_OF(types); type++) {
		auto_saved_profile before = { 0 };
		auto_saved_profile after = { 0 };

		add_file(&before, types[type], true, 100, 100);
		add_file(&after, types[type], true, 200, 103);
		for (size_t i = 0; i < COUNT_OF(cases); i++) {
			assert_shows(cases[i][0], &after, &before, cases[i][1]);
			assert_shows(cases[i][0], &after, &before, cases[i][2]);
		}
	}
}

static void counted_events_have_no_noise(void **state)
{
	scoped(profile) *profile = profile_new();

	(void)state;
	profile_range(profile)->period_ns = PERIOD_NS;
	assert_true(noise_steps_of(profile, profile_type_find("event"), 1).running == 0);
	assert_true(noise_steps_of(profile, profile_type_find("offcpu"), 1).running == 0);
	assert_true(noise_steps_of(profile, profile_type_find("cpu"), 0.5).running == 5e6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(chance_is_left_unmarked_about_once_in_a_hundred_times_at_most),
		cmocka_unit_test(a_real_change_is_left_unmarked),
		cmocka_unit_test(runs_compare_by_their_totals_and_ranges_by_their_rates),
		cmocka_unit_test(merged_runs_compare_run_for_run_even_when_saved_again),
		cmocka_unit_test(every_report_marks_what_sampling_explains),
		cmocka_unit_test(counted_events_have_no_noise),
	};

	return cmocka_run_group_tests_name("noise", tests, NULL, NULL);
}
