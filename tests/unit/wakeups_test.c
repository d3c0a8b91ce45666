#include "collector/wait/wakeups.h"

#include "base/clock.h"
#include "unit.h"

enum {
	SLEEPER = 7,
	WAKER = 8,
	WAIT_ID = 1000,
};

static void a_waker_is_kept_for_as_long_as_its_sleeper_waits_for_a_cpu(void **state)
{
	const struct note_record wakeup = {
		.key.tid = WAKER,
		.note = { .wait_id = WAIT_ID, .tid = SLEEPER, .role = NOTE_WAKER },
	};
	struct swept_record swept = { .key.tid = SLEEPER, .wait_id = WAIT_ID };
	struct wakeups wakeups;

	(void)state;
	wakeups_init(&wakeups);
	wakeups_take_note(&wakeups, NULL, &(struct arrived_note){ .record = &wakeup });
	for (; swept.header.time_ns < 3600 * NS_PER_S; swept.header.time_ns += 10 * NS_PER_S) {
		const struct thread_sample *waker = wakeups_confirm(&wakeups, &swept);

		assert_true(waker && waker->key.tid == WAKER);
		wakeups_forget(&wakeups, swept.header.time_ns);
	}

	/* It has run and waits again, and the note of that was lost. */
	swept.wait_id++;
	swept.header.time_ns += 3600 * NS_PER_S;
	assert_null(wakeups_confirm(&wakeups, &swept));
	wakeups_forget(&wakeups, swept.header.time_ns);
	assert_int_equal(wakeups.by_tid.count, 0);
	wakeups_clear(&wakeups);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_waker_is_kept_for_as_long_as_its_sleeper_waits_for_a_cpu),
	};

	return cmocka_run_group_tests_name("wakeups", tests, NULL, NULL);
}
