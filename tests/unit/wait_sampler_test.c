#include "sampling/wait_sampler.h"

#include <stdbool.h>

#include <math.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "unit.h"

enum {
	BUDGET_PPM = 5000,
	STACK_COST_NS = 5000
};

static void a_threads_total_errs_by_one_stretch_at_most(void **state)
{
	(void)state;
	srandom(1);
	for (int round = 0; round < 200; round++) {
		struct wait_sampler sampler = { .random = random_below(UINT64_MAX) };
		uint64_t waited_ns = 0, weighed_ns = 0, threshold_ns = 1;

		for (int i = 0; i < 2000; i++) {
			if (i % 100 == 0)
				threshold_ns =
					(2 + random_below(3)) * (WAIT_LONG_NS / 4 >> round % 16);

			uint64_t wait_ns = 1 + random_below(threshold_ns - 1) / (1 + i % 50);

			waited_ns += wait_ns;
			weighed_ns += wait_sampler_weigh(&sampler, wait_ns, threshold_ns);
			assert_true(llabs((int64_t)(weighed_ns - waited_ns)) <=
				    (int64_t)sampler.stretch_ns);
		}
	}
}

static void a_fallen_threshold_applies_at_once(void **state)
{
	struct wait_sampler sampler = { .random = 5 };
	uint64_t weighed_ns = 0;

	(void)state;
	wait_sampler_weigh(&sampler, 5000, 200 * NS_PER_MS);
	for (int i = 0; i < 1000; i++)
		weighed_ns += wait_sampler_weigh(&sampler, 5000, 20000);
	assert_in_range(weighed_ns, 5000000 - 20000, 5000000 + 20000);
}

/* The pattern is exactly as long as the threshold, which sampling at fixed points would alias. */
static void kinds_of_wait_keep_their_shares(void **state)
{
	struct wait_sampler sampler = { .random = 2 };
	double often_ns = 0, rarely_ns = 0;

	(void)state;
	for (int round = 0; round < 20000; round++) {
		for (int i = 0; i < 300; i++)
			often_ns += (double)wait_sampler_weigh(&sampler, 20000, 8000000);
		rarely_ns += (double)wait_sampler_weigh(&sampler, 2000000, 8000000);
	}
	assert_true(fabs(rarely_ns / (often_ns + rarely_ns) - 0.25) < 0.01);
}

static void threads_that_wait_only_once_add_up(void **state)
{
	double total_ns = 0;

	(void)state;
	srandom(3);
	for (int i = 0; i < 100000; i++) {
		struct wait_sampler sampler = { .random = (uint64_t)random() << 32 };

		total_ns += (double)wait_sampler_weigh(&sampler, 100000, 1000000);
	}
	assert_true(fabs(total_ns / 1e10 - 1) < 0.03);
}

/* Plays a CPU that ends a wait of @wait_ns every @gap_ns. Returns the share spent on stacks. */
static double simulate(struct wait_budget *budget, uint64_t *now_ns, uint64_t gap_ns,
		       uint64_t wait_ns)
{
	const uint64_t span_ns = 4 * NS_PER_S;
	struct wait_sampler sampler = { .random = 4 };
	uint64_t spent_ns = 0;

	for (uint64_t end_ns = *now_ns + span_ns; *now_ns < end_ns; *now_ns += gap_ns) {
		if (wait_ns >= budget->threshold_ns ||
		    wait_sampler_weigh(&sampler, wait_ns, budget->threshold_ns)) {
			budget->spent_ns += STACK_COST_NS;
			spent_ns += STACK_COST_NS;
		}
		wait_budget_adjust(budget, BUDGET_PPM, *now_ns);
	}
	return (double)spent_ns / (double)span_ns;
}

static void the_threshold_holds_the_budget_and_returns_to_zero(void **state)
{
	static const uint64_t waits_ns[] = { 2 * NS_PER_US, 300 * NS_PER_US, 4 * NS_PER_MS };
	struct wait_budget budget = { 0 };
	uint64_t now_ns = NS_PER_S;

	(void)state;
	for (size_t i = 0; i < 3; i++) {
		simulate(&budget, &now_ns, 10 * NS_PER_US, waits_ns[i]);

		double used =
			simulate(&budget, &now_ns, 10 * NS_PER_US, waits_ns[i]) * 1e6 / BUDGET_PPM;

		assert_true(fabs(used * 100 / WAIT_BUDGET_AIM_PERCENT - 1) < 0.15);
		assert_true(budget.peak_threshold_ns >= budget.threshold_ns);
		simulate(&budget, &now_ns, 10 * NS_PER_MS, waits_ns[i]);
		assert_int_equal(budget.threshold_ns, 0);
	}
}

static void waits_of_seconds_keep_to_the_budget_and_their_total(void **state)
{
	static struct wait_sampler samplers[20000];
	const uint64_t threads = COUNT_OF(samplers), wait_ns = 1200 * NS_PER_MS, rounds = 100;
	struct wait_budget budget = { 0 };
	uint64_t spent_ns = 0, weighed_ns = 0;

	(void)state;
	srandom(5);
	for (uint64_t i = 0; i < threads; i++)
		samplers[i].random = random_below(UINT64_MAX);
	for (uint64_t i = 0; i < rounds * threads; i++) {
		uint64_t threshold_ns = budget.threshold_ns, weight_ns = wait_ns;

		if (threshold_ns > WAIT_LONG_NS)
			threshold_ns = wait_threshold_of(threshold_ns, false, threads);
		if (wait_ns < threshold_ns)
			weight_ns =
				wait_sampler_weigh(&samplers[i % threads], wait_ns, threshold_ns);
		weighed_ns += weight_ns;
		spent_ns += weight_ns ? STACK_COST_NS : 0;
		wait_budget_charge(&budget, weight_ns ? STACK_COST_NS : 0, false);
		wait_budget_adjust(&budget, BUDGET_PPM, i * wait_ns / threads);
	}
	assert_true(spent_ns < wait_budget_allowance_ns(rounds * wait_ns, BUDGET_PPM));
	assert_true(fabs((double)weighed_ns / (double)(rounds * threads * wait_ns) - 1) < 0.02);
	assert_int_equal(wait_threshold_of(budget.threshold_ns, false, 8), WAIT_LONG_NS);
}

static void a_burst_leaves_waits_of_a_second_exact(void **state)
{
	struct wait_budget budget = { .rescue_debt_ns = 20 * NS_PER_MS };

	(void)state;
	/* Thirty costly snapshots, and then a steady 90% of the budget that no threshold spares. */
	for (uint64_t ms = 1; ms < 20000; ms++) {
		wait_budget_charge(&budget, ms <= 30 ? 600 * NS_PER_US : 4500, false);
		wait_budget_adjust(&budget, BUDGET_PPM, ms * NS_PER_MS);
	}
	assert_int_equal(budget.peak_threshold_ns, WAIT_LONG_NS);
}

static int count_stalls(struct wait_sampler *sampler, const struct wait_budget *budget,
			uint64_t *now_ns, int waits, uint64_t wait_ns)
{
	int stalls = 0;

	while (waits--) {
		*now_ns += wait_ns;
		stalls += wait_sampler_is_stall(sampler, budget, BUDGET_PPM, wait_ns,
						WAIT_KIND_BLOCKED, *now_ns);
	}
	return stalls;
}

static void the_threshold_falls_on_a_cpu_where_no_wait_ends(void **state)
{
	struct wait_budget budget = { .threshold_ns = 64 * NS_PER_MS, .period_start_ns = NS_PER_S };

	(void)state;
	assert_int_equal(wait_budget_threshold_ns(&budget, NS_PER_S - 1), 64 * NS_PER_MS);
	assert_int_equal(wait_budget_threshold_ns(&budget, 1300 * NS_PER_MS), 4 * NS_PER_MS);
	assert_int_equal(wait_budget_threshold_ns(&budget, 3600 * NS_PER_S), 0);
	wait_budget_adjust(&budget, BUDGET_PPM, 1300 * NS_PER_MS);
	assert_int_equal(budget.threshold_ns, NS_PER_MS);
}

static void steady_polling_is_no_stall_but_a_far_longer_wait_is(void **state)
{
	struct wait_sampler sampler = { 0 };
	struct wait_budget budget = { 0 };
	uint64_t now_ns = NS_PER_S;

	(void)state;
	count_stalls(&sampler, &budget, &now_ns, 100, 20 * NS_PER_MS);
	assert_int_equal(count_stalls(&sampler, &budget, &now_ns, 1000, 20 * NS_PER_MS), 0);
	assert_int_equal(count_stalls(&sampler, &budget, &now_ns, 1, 300 * NS_PER_MS), 1);
}

static void every_stall_among_short_waits_is_rescued_while_there_is_allowance(void **state)
{
	struct wait_sampler sampler = { 0 };
	struct wait_budget budget = { 0 };
	uint64_t now_ns = NS_PER_S;

	(void)state;
	for (int i = 0; i < 200; i++) {
		assert_int_equal(count_stalls(&sampler, &budget, &now_ns, 100, 20 * NS_PER_US), 0);
		assert_int_equal(count_stalls(&sampler, &budget, &now_ns, 1, 50 * NS_PER_MS), 1);
	}
	budget.rescue_debt_ns = NS_PER_S;
	assert_int_equal(count_stalls(&sampler, &budget, &now_ns, 1, 500 * NS_PER_MS), 0);
}

/* Returns how many first waits of new threads are rescued before the allowance for them is gone. */
static int exhaust_allowance(struct wait_budget *budget, enum wait_kind kind)
{
	int rescued = 0;

	for (; wait_sampler_is_stall(&(struct wait_sampler){ 0 }, budget, BUDGET_PPM,
				     50 * NS_PER_MS, kind, NS_PER_S);
	     rescued++)
		budget->rescue_debt_ns += 10 * NS_PER_US;
	return rescued;
}

static void a_herd_of_lesser_stalls_leaves_an_allowance_for_a_contended_mutex(void **state)
{
	struct wait_budget budget = { 0 };

	(void)state;
	assert_in_range(exhaust_allowance(&budget, WAIT_KIND_RUNNABLE), 500, 2000);
	assert_in_range(exhaust_allowance(&budget, WAIT_KIND_BLOCKED), 500, 2000);
	assert_in_range(exhaust_allowance(&budget, WAIT_KIND_CONTENDED), 500, 2000);
}

static void a_burst_of_rescues_does_not_raise_the_threshold(void **state)
{
	struct wait_budget budget = { .threshold_ns = 20 * NS_PER_MS };

	(void)state;
	for (uint64_t now_ns = 0; now_ns < 10 * NS_PER_S; now_ns += NS_PER_MS) {
		if (now_ns < NS_PER_S)
			wait_budget_charge(&budget, 20 * NS_PER_US, true);
		wait_budget_adjust(&budget, BUDGET_PPM, now_ns);
	}
	assert_true(budget.peak_threshold_ns <= 20 * NS_PER_MS);
	assert_int_equal(budget.rescue_debt_ns, 0);
}

static void a_crowd_that_stays_over_the_budget_leaves_long_waits_of_others_exact(void **state)
{
	const __u32 budget_ppm = 5000;
	const __u64 cost_ns = 3 * wait_budget_allowance_ns(WAIT_BUDGET_PERIOD_NS, budget_ppm);
	struct wait_budget budget = { 0 };

	(void)state;
	for (__u64 period = 1; period < 100; period++) {
		wait_budget_charge(&budget, cost_ns, false);
		wait_budget_blame_crowd(&budget, cost_ns);
		wait_budget_adjust(&budget, budget_ppm, period * WAIT_BUDGET_PERIOD_NS);
		assert_int_equal(wait_threshold_of(budget.threshold_ns, false, 1), WAIT_LONG_NS);
	}
	assert_int_equal(wait_threshold_of(budget.threshold_ns, false, WAIT_CROWD_THREADS),
			 WAIT_LONGEST_SAMPLED_NS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_crowd_that_stays_over_the_budget_leaves_long_waits_of_others_exact),
		cmocka_unit_test(a_threads_total_errs_by_one_stretch_at_most),
		cmocka_unit_test(a_fallen_threshold_applies_at_once),
		cmocka_unit_test(kinds_of_wait_keep_their_shares),
		cmocka_unit_test(threads_that_wait_only_once_add_up),
		cmocka_unit_test(the_threshold_holds_the_budget_and_returns_to_zero),
		cmocka_unit_test(waits_of_seconds_keep_to_the_budget_and_their_total),
		cmocka_unit_test(a_burst_leaves_waits_of_a_second_exact),
		cmocka_unit_test(the_threshold_falls_on_a_cpu_where_no_wait_ends),
		cmocka_unit_test(steady_polling_is_no_stall_but_a_far_longer_wait_is),
		cmocka_unit_test(every_stall_among_short_waits_is_rescued_while_there_is_allowance),
		cmocka_unit_test(a_herd_of_lesser_stalls_leaves_an_allowance_for_a_contended_mutex),
		cmocka_unit_test(a_burst_of_rescues_does_not_raise_the_threshold),
	};

	return cmocka_run_group_tests_name("wait_sampler", tests, NULL, NULL);
}
