#include "collector/kernel/timeline.h"

#include "base/alloc.h"
#include "unit.h"

struct replayed {
	struct record last;
	size_t count;
};

/* The test numbers its records in their size field. */
static void check_order(void *context, const struct record *record)
{
	struct replayed *replayed = context;

	assert_true(record->time_ns >= replayed->last.time_ns);
	if (record->time_ns == replayed->last.time_ns)
		assert_true(record->size_bytes > replayed->last.size_bytes);
	replayed->last = *record;
	replayed->count++;
}

static void records_come_by_time_then_by_arrival_and_later_ones_wait(void **state)
{
	struct timeline timeline = { 0 };
	struct replayed replayed = { 0 };
	uint32_t added = 0;

	(void)state;
	srandom(1);
	for (uint64_t now_ns = 0; now_ns < 1000; now_ns += 10) {
		for (int i = 0; i < 50; i++) {
			struct record record = { 0, ++added, now_ns + 1 + random_below(25) };

			timeline_add(&timeline, xmemdup(&record, sizeof(record)));
		}
		timeline_replay(&timeline, now_ns + 10, check_order, &replayed);
		assert_in_range(replayed.last.time_ns, now_ns + 1, now_ns + 10);
	}
	assert_int_not_equal(timeline.entries.count, 0);
	assert_int_equal(replayed.count + timeline.entries.count, added);
	timeline_clear(&timeline);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_come_by_time_then_by_arrival_and_later_ones_wait),
	};

	return cmocka_run_group_tests_name("timeline", tests, NULL, NULL);
}
