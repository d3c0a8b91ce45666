#include "ticks.h"

#include "base/clock.h"
#include "unit.h"

#define PERIOD_NS (10 * NS_PER_MS)

static void punctual_ticks_count_once_each(void **state)
{
	__u64 counted_ns = 0;

	(void)state;
	srandom(1);
	for (uint64_t tick = 100; tick < 10000; tick++) {
		uint64_t now_ns = tick * PERIOD_NS + random_below(PERIOD_NS / 5);

		assert_int_equal(ticks_take(&counted_ns, PERIOD_NS, now_ns), 1);
	}
}

static void late_ticks_lose_no_time_and_add_none(void **state)
{
	(void)state;
	srandom(2);
	for (uint64_t delay_ns = PERIOD_NS / 2; delay_ns < 50 * PERIOD_NS; delay_ns *= 2) {
		uint64_t now_ns = 100 * PERIOD_NS, ticks = 99;
		__u64 counted_ns = 0;

		for (int i = 0; i < 5000; i++) {
			ticks += ticks_take(&counted_ns, PERIOD_NS, now_ns);
			assert_in_range(ticks, now_ns / PERIOD_NS, now_ns / PERIOD_NS + 1);
			now_ns = (now_ns / PERIOD_NS + 1) * PERIOD_NS + random_below(delay_ns);
		}
	}
}

static void a_thread_gets_no_tick_from_before_it_ran(void **state)
{
	(void)state;
	srandom(3);
	for (int i = 0; i < 5000; i++) {
		uint64_t idle_tick_ns = 100 * PERIOD_NS, missed = random_below(5);
		uint64_t on_ns = idle_tick_ns + random_below(PERIOD_NS / 2);
		uint64_t now_ns =
			idle_tick_ns + (1 + missed) * PERIOD_NS + random_below(PERIOD_NS / 8);

		assert_int_equal(ticks_of_thread(50, PERIOD_NS, on_ns, now_ns), 1 + missed);
	}
}

/* Returns the weight of the samples of a thread that runs for @life_ns in short runs. Each gets a
 * tick with @percent of the fair chance. */
static uint64_t sample_short_runs(uint64_t life_ns, uint64_t percent)
{
	const uint64_t run_ns = PERIOD_NS / 100;
	uint64_t counted_ns = 0;

	for (uint64_t ran_ns = run_ns; ran_ns <= life_ns; ran_ns += run_ns)
		if (random_below(100 * 100) < percent)
			counted_ns += ticks_settle(1, PERIOD_NS, (__s64)(ran_ns - counted_ns)) *
				      PERIOD_NS;
	return counted_ns;
}

static void unfairly_sampled_runs_keep_their_time(void **state)
{
	const uint64_t life_ns = 2000 * PERIOD_NS;

	(void)state;
	srandom(4);
	for (uint64_t percent = 50; percent <= 200; percent += 25)
		assert_in_range(sample_short_runs(life_ns, percent), life_ns - 20 * PERIOD_NS,
				life_ns + TICKS_MOST_AHEAD * PERIOD_NS);
}

static void settling_favours_threads_of_no_age(void **state)
{
	const uint64_t all_ns = 40000 * PERIOD_NS;

	(void)state;
	srandom(5);
	for (uint64_t life_ns = PERIOD_NS / 4; life_ns <= 16 * PERIOD_NS; life_ns *= 2) {
		uint64_t counted_ns = 0;

		for (uint64_t i = 0; i < all_ns / life_ns; i++)
			counted_ns += sample_short_runs(life_ns, 100);
		assert_in_range(counted_ns, all_ns / 100 * 98, all_ns / 100 * 102);
	}
}

static void settling_leaves_a_long_run_alone(void **state)
{
	(void)state;
	srandom(6);
	for (int i = 0; i < 5000; i++) {
		uint64_t ticks = 1 + random_below(50);
		uint64_t uncounted_ns = (ticks - 1) * PERIOD_NS + random_below(2 * PERIOD_NS);

		assert_int_equal(ticks_settle(ticks, PERIOD_NS, (__s64)uncounted_ns), ticks);
	}
}

static void a_slow_clock_loses_no_time(void **state)
{
	__u64 counted_ns = 0, now_ns = 1000 * PERIOD_NS, ticks = 0;

	(void)state;
	for (int i = 0; i < 25600; i++, now_ns += ticks_clock_period_ns(PERIOD_NS))
		ticks += ticks_take(&counted_ns, PERIOD_NS, now_ns);
	assert_in_range(ticks, 25699, 25701);
}

static void the_starts_of_runs_that_are_never_sampled_are_written_off(void **state)
{
	__s64 uncounted_ns = -TICKS_MOST_AHEAD * (__s64)PERIOD_NS, starts_ns = uncounted_ns;
	uint64_t lost = 0;

	(void)state;
	srandom(7);
	for (int i = 0; i < 5000; i++) {
		__s64 run_ns = (__s64)random_below(i % 2 ? 100 * PERIOD_NS : TICKS_START_NS);

		starts_ns += run_ns < TICKS_START_NS ? run_ns : TICKS_START_NS;
		lost += ticks_end_run(&uncounted_ns, PERIOD_NS, run_ns);
		assert_int_equal(uncounted_ns + lost * PERIOD_NS, starts_ns);
		assert_true(uncounted_ns < (TICKS_MOST_OWED + 1) * (__s64)PERIOD_NS);
		assert_true(!lost || uncounted_ns >= TICKS_MOST_OWED * (__s64)PERIOD_NS);
	}
	assert_true(lost > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(punctual_ticks_count_once_each),
		cmocka_unit_test(late_ticks_lose_no_time_and_add_none),
		cmocka_unit_test(a_thread_gets_no_tick_from_before_it_ran),
		cmocka_unit_test(unfairly_sampled_runs_keep_their_time),
		cmocka_unit_test(settling_favours_threads_of_no_age),
		cmocka_unit_test(settling_leaves_a_long_run_alone),
		cmocka_unit_test(a_slow_clock_loses_no_time),
		cmocka_unit_test(the_starts_of_runs_that_are_never_sampled_are_written_off),
	};

	return cmocka_run_group_tests_name("ticks", tests, NULL, NULL);
}
