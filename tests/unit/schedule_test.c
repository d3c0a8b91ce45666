#include "link/schedule.h"

#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"
#include "unit.h"

static struct schedule *schedule;
static uint64_t start_ns; /* of the first window after a cut */

static int set_up(void **state)
{
	(void)state;
	if (schedule_new(&schedule) < 0)
		return -1;
	start_ns = schedule_take(schedule, schedule_next_ns(schedule));
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	schedule_free(schedule);
	return 0;
}

static uint64_t at_ms(uint64_t ms)
{
	return start_ns + ms * NS_PER_MS;
}

static void windows_last_ten_seconds_when_nobody_asks(void **state)
{
	(void)state;
	assert_int_equal(schedule_take(schedule, at_ms(9999)), 0);
	assert_int_equal(schedule_take(schedule, at_ms(10001)), at_ms(10000));
	assert_int_equal(schedule_take(schedule, at_ms(45000)), at_ms(40000));
	assert_int_equal(schedule_next_ns(schedule), at_ms(50000));
}

static void close_bookings_share_a_cut_until_the_last_is_cancelled(void **state)
{
	(void)state;
	assert_int_equal(schedule_book(schedule, at_ms(100)), start_ns);
	assert_int_equal(schedule_book(schedule, at_ms(1000)), at_ms(1000));
	assert_int_equal(schedule_book(schedule, at_ms(900)), at_ms(1000));
	assert_int_equal(schedule_book(schedule, at_ms(1101)), at_ms(1101));
	schedule_cancel(schedule, at_ms(1000));
	assert_int_equal(schedule_next_ns(schedule), at_ms(1000));
	schedule_cancel(schedule, at_ms(1000));
	assert_int_equal(schedule_next_ns(schedule), at_ms(1101));
}

static void a_booking_wakes_the_collector_once(void **state)
{
	struct pollfd watched = { schedule_fd(schedule), POLLIN, 0 };

	(void)state;
	schedule_book(schedule, at_ms(500));
	assert_int_equal(poll(&watched, 1, 0), 1);
	assert_int_equal(schedule_next_ns(schedule), at_ms(500));
	assert_int_equal(poll(&watched, 1, 0), 0);
}

static void sharing_widens_while_cuts_are_costly(void **state)
{
	(void)state;
	for (int i = 0; i < 50; i++)
		schedule_report_cost(schedule, 100 * NS_PER_MS);
	assert_int_equal(schedule_book(schedule, at_ms(900)), start_ns);
	for (int i = 0; i < 50; i++)
		schedule_report_cost(schedule, NS_PER_MS);
	assert_int_equal(schedule_book(schedule, at_ms(900)), at_ms(900));
}

static void every_booking_is_cut_nearby_and_cuts_stay_apart(void **state)
{
	uint64_t due_ns[2000], latest_ns = start_ns;
	size_t pending = 0;

	(void)state;
	srandom(3);
	for (int step = 0; step < 2000; step++) {
		uint64_t when_ns = latest_ns + random() % 30000 * NS_PER_MS;

		due_ns[pending] = schedule_book(schedule, when_ns);
		assert_in_range(due_ns[pending], when_ns - 100 * NS_PER_MS,
				when_ns + 100 * NS_PER_MS);
		pending += due_ns[pending] != latest_ns;
		if (random() % 2)
			continue;

		uint64_t cut_ns = schedule_take(schedule, schedule_next_ns(schedule));

		assert_in_range(cut_ns - latest_ns, 100 * NS_PER_MS, 10100 * NS_PER_MS);
		latest_ns = cut_ns;
		for (size_t i = pending; i--;) {
			assert_true(due_ns[i] >= cut_ns);
			if (due_ns[i] == cut_ns)
				due_ns[i] = due_ns[--pending];
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(windows_last_ten_seconds_when_nobody_asks, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(
			close_bookings_share_a_cut_until_the_last_is_cancelled, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_booking_wakes_the_collector_once, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(sharing_widens_while_cuts_are_costly, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(every_booking_is_cut_nearby_and_cuts_stay_apart,
						set_up, tear_down),
	};

	return cmocka_run_group_tests_name("schedule", tests, NULL, NULL);
}
