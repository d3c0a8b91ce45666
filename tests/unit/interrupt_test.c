/* The stages of a query end early when they are told to, wherever that finds them. */
#include "base/interrupt.h"

#include <poll.h>

#include "sample_history.h"
#include "server/render/format.h"
#include "unit.h"

#define WINDOW_NS (10 * NS_PER_S)

/* It sleeps past the interval between checks, so that each question reaches it. */
static bool count_down(void *left)
{
	poll(NULL, 0, 3);
	return (*(int *)left)-- <= 0;
}

static void a_read_of_the_disk_ends_early_and_is_not_taken_for_damage(void **state)
{
	(void)state;
	rig_restart();
	rig_run(20, WINDOW_NS, 2, NULL);
	for (int checks = 0; checks < 8; checks++) {
		int left = checks;

		interrupt_begin(count_down, &left);

		scoped(profile) *part = rig_read(NULL);

		assert_true(interrupt_end());
		assert_true(profile_get_range(part)->duration_ns < 20 * WINDOW_NS);
	}

	scoped(profile) *whole = rig_read(NULL);

	assert_int_equal(profile_get_range(whole)->duration_ns, 20 * WINDOW_NS);
	assert_int_equal(rig_stats().damage_count, 0);
}

static void every_format_ends_early(void **state)
{
	scoped(profile) *window = rig_window(RIG_START_UNIX_NS, WINDOW_NS, 5);
	const struct rendering rendering = { window, profile_type_find("wall"), .max_rows = 1000 };

	(void)state;
	for (const struct format *format = format_table; format->name; format++) {
		auto_buffer whole = { 0 };
		auto_buffer stopped = { 0 };
		int left = 1;

		assert_int_equal(format->render(&rendering, &whole), 0);
		interrupt_begin(count_down, &left);
		format->render(&rendering, &stopped);
		assert_true(interrupt_end());
		assert_true(stopped.size < whole.size);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_read_of_the_disk_ends_early_and_is_not_taken_for_damage),
		RIG_TEST(every_format_ends_early),
	};

	return cmocka_run_group_tests_name("interrupt", tests, NULL, NULL);
}
