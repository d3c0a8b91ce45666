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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(punctual_ticks_count_once_each),
		cmocka_unit_test(late_ticks_lose_no_time_and_add_none),
		cmocka_unit_test(a_thread_gets_no_tick_from_before_it_ran),
	};

	return cmocka_run_group_tests_name("ticks", tests, NULL, NULL);
}
