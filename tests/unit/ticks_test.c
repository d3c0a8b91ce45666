#include "sampling/ticks.h"

#include "base/clock.h"
#include "unit.h"

#define PERIOD_NS (10 * NS_PER_MS)
#define START_NS (100 * PERIOD_NS)

/* A CPU's clock as the kernel runs it, and the daemon restarts it. */
struct model {
	struct ticks_clock clock;
	uint64_t tick_ns, restart_ns;
};

static __u32 draw(void)
{
	return random_below(1ULL << 32);
}

static struct ticks_clock fixed_clock(void)
{
	return (struct ticks_clock){ .interval_ns = PERIOD_NS, .counted_ns = START_NS - PERIOD_NS };
}

static uint64_t next_tick(struct model *model)
{
	model->tick_ns += model->clock.interval_ns;
	if (model->tick_ns >= model->restart_ns) {
		ticks_note_restart(&model->clock, ticks_choose_interval(PERIOD_NS, draw()),
				   model->restart_ns);
		model->tick_ns = model->restart_ns + model->clock.interval_ns;
		model->restart_ns += ticks_choose_interval(24 * PERIOD_NS, draw());
	}
	return model->tick_ns;
}

static void punctual_ticks_count_once_each(void **state)
{
	struct ticks_clock clock = fixed_clock();

	(void)state;
	srandom(1);
	for (uint64_t tick = 100; tick < 10000; tick++) {
		uint64_t now_ns = tick * PERIOD_NS + random_below(PERIOD_NS / 5);

		assert_int_equal(ticks_take_ns(&clock, 0, now_ns), PERIOD_NS);
	}
}

static void late_ticks_lose_no_time_and_add_none(void **state)
{
	(void)state;
	srandom(2);
	for (uint64_t delay_ns = PERIOD_NS / 2; delay_ns < 50 * PERIOD_NS; delay_ns *= 2) {
		struct ticks_clock clock = fixed_clock();
		uint64_t now_ns = START_NS, ticks = 99;

		for (int i = 0; i < 5000; i++) {
			ticks += ticks_take_ns(&clock, 0, now_ns) / PERIOD_NS;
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
		struct ticks_clock clock = fixed_clock();
		uint64_t idle_tick_ns = START_NS + 50 * PERIOD_NS, missed = random_below(5);
		uint64_t on_ns = idle_tick_ns + random_below(PERIOD_NS / 2);
		uint64_t now_ns =
			idle_tick_ns + (1 + missed) * PERIOD_NS + random_below(PERIOD_NS / 8);

		assert_int_equal(ticks_take_ns(&clock, on_ns, now_ns), (1 + missed) * PERIOD_NS);
	}
}

static void restarts_keep_a_busy_threads_total_within_three_periods(void **state)
{
	struct model model = { .restart_ns = START_NS, .tick_ns = START_NS };
	uint64_t ticks = 0;
	__s64 spare_ns = 0;

	(void)state;
	srandom(8);
	for (int i = 0; i < 100000; i++) {
		uint64_t now_ns = next_tick(&model) + random_below(PERIOD_NS / 20);

		ticks += ticks_round(&spare_ns, PERIOD_NS,
				     ticks_take_ns(&model.clock, START_NS, now_ns), draw());
		assert_in_range(ticks + 3, (now_ns - START_NS) / PERIOD_NS,
				(now_ns - START_NS) / PERIOD_NS + 6);
	}
}

/* /metrics counts stacks, and a profile periods. Only a restart should make them differ. */
static void a_busy_thread_gives_about_as_many_stacks_as_periods(void **state)
{
	struct model model = { .restart_ns = START_NS, .tick_ns = START_NS };
	__s64 spare_ns = 0;

	(void)state;
	srandom(11);
	for (int i = 0; i < 100; i++) {
		uint64_t stacks = 0, ticks = 0;

		while (ticks < 1000) {
			__u64 weight_ns = ticks_take_ns(&model.clock, START_NS, next_tick(&model));
			__u64 taken = ticks_round(&spare_ns, PERIOD_NS, weight_ns, draw());

			stacks += taken > 0;
			ticks += taken;
		}
		assert_in_range(stacks, 950, ticks);
	}
}

static void restarts_favour_runs_of_no_length(void **state)
{
	const uint64_t end_ns = START_NS + 400000 * PERIOD_NS;

	(void)state;
	srandom(9);
	for (uint64_t run_ns = PERIOD_NS / 8; run_ns <= 32 * PERIOD_NS; run_ns *= 2) {
		struct model model = { .restart_ns = START_NS, .tick_ns = START_NS };
		uint64_t weight_ns = 0;

		/* The CPU is idle for half of the time. */
		for (uint64_t now_ns; (now_ns = next_tick(&model)) < end_ns;)
			if (now_ns / run_ns % 2)
				weight_ns += ticks_take_ns(&model.clock, now_ns / run_ns * run_ns,
							   now_ns);
		assert_in_range(weight_ns, end_ns / 1000 * 495, end_ns / 1000 * 505);
	}
}

static void no_length_of_a_programs_round_keeps_step_with_the_clock(void **state)
{
	(void)state;
	srandom(10);
	for (uint64_t round_ns = PERIOD_NS / 8; round_ns < 4 * PERIOD_NS;
	     round_ns += PERIOD_NS / 256) {
		struct model model = { .restart_ns = START_NS, .tick_ns = START_NS };
		uint64_t thirds[3] = { 0 };
		__s64 spare_ns = 0;

		for (uint64_t now_ns; (now_ns = next_tick(&model)) < START_NS + 6000 * PERIOD_NS;)
			thirds[now_ns % round_ns * 3 / round_ns] +=
				ticks_round(&spare_ns, PERIOD_NS,
					    ticks_take_ns(&model.clock, START_NS, now_ns), draw());
		for (int i = 0; i < 3; i++)
			assert_in_range(thirds[i], 1800, 2200);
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
		cmocka_unit_test(restarts_keep_a_busy_threads_total_within_three_periods),
		cmocka_unit_test(a_busy_thread_gives_about_as_many_stacks_as_periods),
		cmocka_unit_test(restarts_favour_runs_of_no_length),
		cmocka_unit_test(no_length_of_a_programs_round_keeps_step_with_the_clock),
		cmocka_unit_test(unfairly_sampled_runs_keep_their_time),
		cmocka_unit_test(settling_favours_threads_of_no_age),
		cmocka_unit_test(settling_leaves_a_long_run_alone),
		cmocka_unit_test(the_starts_of_runs_that_are_never_sampled_are_written_off),
	};

	return cmocka_run_group_tests_name("ticks", tests, NULL, NULL);
}
