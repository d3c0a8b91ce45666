#include "server/history/history.h"

#include "base/clock.h"
#include "profile/merge.h"
#include "sample_history.h"

enum {
	LIMIT_BYTES = 256 << 10
};

static struct schedule *schedule;
static struct history *history;
static uint64_t latest_ns;

static int set_up(void **state)
{
	(void)state;
	if (schedule_new(&schedule) < 0)
		return -1;
	latest_ns = schedule_take(schedule, schedule_next_ns(schedule));
	srandom(4);
	return history_new(schedule_as_booker(schedule), LIMIT_BYTES, &history);
}

static int tear_down(void **state)
{
	(void)state;
	history_free(history);
	schedule_free(schedule);
	return 0;
}

/* Plays the collector. A window without samples gets one that weighs as much as it is long. */
static struct history_stats cut(struct profile *window)
{
	uint64_t to_ns = schedule_take(schedule, schedule_next_ns(schedule));
	struct history_stats stats;

	if (!sample_weight(window, 0, NULL))
		sample_add(window, "main", "state=blocked", (int64_t)(to_ns - latest_ns));
	profile_range(window)->duration_ns = to_ns - latest_ns;
	history_publish(history, window, latest_ns, to_ns);
	latest_ns = to_ns;
	history_update(history);
	history_get_stats(history, &stats);
	return stats;
}

static const struct history_hold *hold_next(uint64_t now_ns, uint64_t next_ns, uint32_t labels)
{
	return history_hold_at(history, now_ns, &(struct time_span){ .next_ns = next_ns }, labels);
}

static struct profile *finish(const struct history_hold *hold)
{
	struct profile *profile = history_select(history, hold, &(struct selection){ 0 });

	history_release(history, hold);
	return profile;
}

static void overlapping_requests_each_get_their_own_interval(void **state)
{
	const struct history_hold *holds[8] = { 0 };
	size_t finished = 0;

	(void)state;
	for (int step = 0; step < 1000; step++) {
		for (size_t i = 0; i < COUNT_OF(holds); i++) {
			if (holds[i] && history_covers(history, holds[i])) {
				uint64_t duration_ns = holds[i]->to_ns - holds[i]->from_ns;
				scoped(profile) *profile = finish(take_ptr(holds[i]));

				assert_int_equal(sample_weight(profile, 0, NULL), duration_ns);
				assert_int_equal(profile_range(profile)->duration_ns, duration_ns);
				finished++;
			}
			if (!holds[i] && step < 900 && random() % 4 == 0)
				holds[i] = hold_next(latest_ns + random() % NS_PER_S,
						     (1 + random() % 60) * NS_PER_S, 0);
		}
		assert_true(cut(profile_new()).windows <= 2 * COUNT_OF(holds));
	}
	assert_true(finished > 100);
	assert_int_equal(cut(profile_new()).size_bytes, 0);
}

static void releasing_a_hold_takes_back_its_cuts(void **state)
{
	const struct history_hold *hold = hold_next(latest_ns + NS_PER_S, NS_PER_S, 0);

	(void)state;
	assert_int_equal(schedule_next_ns(schedule), latest_ns + NS_PER_S);
	history_release(history, hold);
	assert_int_equal(schedule_next_ns(schedule), latest_ns + 10 * NS_PER_S);
}

static void a_short_hold_is_not_empty_when_cuts_are_shared_widely(void **state)
{
	(void)state;
	for (int i = 0; i < 50; i++)
		schedule_report_cost(schedule, NS_PER_S);

	const struct history_hold *hold = hold_next(latest_ns, NS_PER_S, 0);

	assert_true(hold->to_ns >= hold->from_ns + NS_PER_S);
	history_release(history, hold);
}

static void a_long_request_stays_in_the_limit_and_keeps_totals_and_needed_labels(void **state)
{
	const struct history_hold *hold =
		hold_next(latest_ns, 100 * NS_PER_S, LABEL_BIT(LABEL_CPU));
	int64_t blocked_ns = 0, on_cpu_ns = 0;

	(void)state;
	while (!history_covers(history, hold)) {
		struct profile *window = sample_random_profile(2000);

		blocked_ns += sample_weight(window, LABEL_STATE, "blocked");
		on_cpu_ns += sample_weight(window, LABEL_CPU, "1");
		assert_in_range(cut(window).size_bytes, 1, LIMIT_BYTES);
	}

	scoped(profile) *profile = finish(hold);

	assert_int_equal(sample_weight(profile, LABEL_STATE, "blocked"), blocked_ns);
	assert_true(profile_range(profile)->shed_labels & LABEL_BIT(LABEL_TID));
	assert_true(profile_range(profile)->has_shed_frames);
	assert_int_equal(sample_weight(profile, LABEL_CPU, "1"), on_cpu_ns);
}

static void a_heavy_stack_stays_whole_among_ever_new_light_ones(void **state)
{
	const struct history_hold *hold = hold_next(latest_ns, 3600 * NS_PER_S, 0);

	(void)state;
	while (!history_covers(history, hold)) {
		struct profile *window = profile_new();

		sample_add(window, "main hot", "comm=a state=running", 1000);
		for (int i = 0; i < 20; i++) {
			auto_free char *stack = xasprintf("main f%ld", random());

			sample_add(window, stack, "comm=a state=running", 10);
		}
		assert_in_range(cut(window).size_bytes, 1, LIMIT_BYTES);
	}

	scoped(profile) *profile = finish(hold);
	auto_free char *text = sample_folded(profile);

	assert_true(profile_range(profile)->has_shed_frames);
	assert_contains(text, "a;main;hot 360000\n");
}

static void at_worst_only_the_totals_are_left(void **state)
{
	const struct history_hold *hold = hold_next(latest_ns, NS_PER_S, LABEL_BIT(LABEL_TID));
	struct profile *window = profile_new();

	(void)state;
	for (int tid = 0; tid < 10000; tid++) {
		auto_free char *labels = xasprintf("tid=%d comm=a state=blocked", tid);

		sample_add(window, "main", labels, 2);
	}
	assert_in_range(cut(window).size_bytes, 1, LIMIT_BYTES);

	scoped(profile) *profile = finish(hold);
	auto_free char *text = sample_folded(profile);

	assert_string_equal(text, "[unknown];[lost] 20000\n");
}

static void the_recent_past_reuses_a_cut_for_a_second_and_an_instant_does_not(void **state)
{
	const struct time_span minute = { .last_ns = 60 * NS_PER_S },
			       long_ago = { .to_unix_ns = 1 };
	const struct {
		const struct time_span *span;
		uint64_t after_ms;
		bool cuts;
	} cases[] = { { &minute, 900, false },
		      { &minute, 1100, true },
		      { &(struct time_span){ 0 }, 50, false },
		      { &(struct time_span){ 0 }, 200, true },
		      { &long_ago, 5000, false } };

	(void)state;
	cut(profile_new());
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		uint64_t now_ns = latest_ns + cases[i].after_ms * NS_PER_MS;
		const struct history_hold *hold =
			history_hold_at(history, now_ns, cases[i].span, 0);

		assert_int_equal(history_covers(history, hold), !cases[i].cuts);
		assert_int_equal(schedule_next_ns(schedule),
				 cases[i].cuts ? now_ns : latest_ns + 10 * NS_PER_S);
		history_release(history, hold);
	}
}

static struct profile *select_last(uint64_t last_ns, const struct selection *selection)
{
	const struct history_hold *hold =
		history_hold_at(history, latest_ns, &(struct time_span){ .last_ns = last_ns }, 0);
	struct profile *profile = history_select(history, hold, selection);

	history_release(history, hold);
	return profile;
}

static void a_range_without_data_is_reported_as_it_was_asked(void **state)
{
	struct time_span span = { .from_unix_ns = 60 * NS_PER_S, .to_unix_ns = 120 * NS_PER_S };
	scoped(profile) *held = finish(history_hold(history, &span, 0));
	scoped(profile) *read = history_read(history, &span, &(struct selection){ 0 });

	(void)state;
	assert_int_equal(profile_get_range(held)->past.asked_from_unix_ns, span.from_unix_ns);
	assert_int_equal(profile_get_range(held)->past.asked_to_unix_ns, span.to_unix_ns);
	assert_int_equal(profile_get_range(read)->past.asked_from_unix_ns, span.from_unix_ns);
	assert_int_equal(profile_get_range(read)->past.asked_to_unix_ns, span.to_unix_ns);
}

static void without_a_store_a_long_run_stays_in_the_limit_and_keeps_its_total(void **state)
{
	int64_t total_ns = 0;

	(void)state;
	for (int i = 0; i < 200; i++) {
		struct profile *window = sample_random_profile(30);

		total_ns += sample_weight(window, 0, NULL);
		assert_in_range(cut(window).recent_bytes, 1, LIMIT_BYTES * 5 / 4);
	}

	scoped(profile) *all = select_last(HOUR_NS, &(struct selection){ 0 });

	assert_int_equal(sample_weight(all, 0, NULL), total_ns);
}

static void threads_are_those_of_the_newest_window(void **state)
{
	size_t count;

	(void)state;
	for (uint64_t age_ns = 1; age_ns <= 3; age_ns++) {
		struct profile *window = sample_random_profile(1);

		profile_add_stall(window, PROFILE_THREADS,
				  &(struct profile_stall){ .duration_ns = age_ns, .labels = 1 });
		cut(window);
	}

	scoped(profile) *all = select_last(HOUR_NS, &(struct selection){ .parts = SELECT_THREADS });

	assert_int_equal(profile_get_stalls(all, PROFILE_THREADS, &count)->duration_ns, 3);
	assert_int_equal(count, 1);
}

/* Windows move to the disk and are joined there while they are being read. */
static void each_window_is_counted_once_between_memory_and_the_store(void **state)
{
	const struct selection totals = { profile_type_find("wall"), .drops_stacks = true };
	scoped(profile) *truth = profile_new();

	assert_int_equal(rig_set_up(state), 0);
	assert_int_equal(history_open_store(history, rig.directory, 24 * HOUR_NS, 1 << 30), 0);
	for (int i = 0; i < 80; i++) {
		uint64_t duration_ns = (1 + random() % 2) * NS_PER_S;
		struct profile *window = rig_window(rig.unix_ns, duration_ns, 4);

		rig.unix_ns += duration_ns;
		profile_merge(truth, window, &totals);
		schedule_book(schedule, latest_ns + duration_ns);
		cut(window);

		scoped(profile) *all = select_last(HOUR_NS, &totals);

		assert_int_equal(profile_get_range(all)->duration_ns,
				 profile_get_range(truth)->duration_ns);
		assert_int_equal(sample_weight(all, 0, NULL), sample_weight(truth, 0, NULL));
	}
	history_close_store(history);
	rig_restart();

	scoped(profile) *stored = rig_read(&totals);

	assert_int_equal(sample_weight(stored, 0, NULL), sample_weight(truth, 0, NULL));
	assert_int_equal(rig_tear_down(state), 0);
}

static void keep_position(void *context, const struct history_position *position)
{
	*(struct history_position *)context = *position;
}

static void start_anew(struct history_position from, struct history_position *latest)
{
	history_free(history);
	assert_int_equal(history_new(schedule_as_booker(schedule), LIMIT_BYTES, &history), 0);
	history_resume(history, &from, keep_position, latest);
	assert_int_equal(history_open_store(history, rig.directory, 24 * HOUR_NS, 1 << 30), 0);
}

static void store_one_window(void)
{
	cut(rig_window(rig.unix_ns, 10 * NS_PER_S, 4));
	rig.unix_ns += 10 * NS_PER_S;
	history_close_store(history);
}

/* The windows' own dates are far from the wall clock, which therefore cannot be what tells. */
static void a_history_that_resumes_finds_what_was_stored_but_never_told(void **state)
{
	struct history_position told = { 0 };

	assert_int_equal(rig_set_up(state), 0);
	start_anew((struct history_position){ .stored_ns = latest_ns }, &told);
	store_one_window();
	assert_int_equal(told.stored_ns, latest_ns);

	start_anew(told, &(struct history_position){ 0 });
	assert_int_equal(history_get_origin(history).stored_ns, latest_ns);
	store_one_window();

	start_anew(told, &(struct history_position){ 0 });
	assert_true(told.stored_ns < latest_ns);
	assert_int_equal(history_get_origin(history).stored_ns, latest_ns);

	const struct history_hold *hold =
		history_hold_at(history, latest_ns, &(struct time_span){ 0 }, 0);

	assert_true(hold->to_ns > latest_ns);
	history_release(history, hold);
	history_close_store(history);
	assert_int_equal(rig_tear_down(state), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(
			a_history_that_resumes_finds_what_was_stored_but_never_told, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(
			the_recent_past_reuses_a_cut_for_a_second_and_an_instant_does_not, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(
			without_a_store_a_long_run_stays_in_the_limit_and_keeps_its_total, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(a_range_without_data_is_reported_as_it_was_asked,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(threads_are_those_of_the_newest_window, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(
			each_window_is_counted_once_between_memory_and_the_store, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(overlapping_requests_each_get_their_own_interval,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(releasing_a_hold_takes_back_its_cuts, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(
			a_short_hold_is_not_empty_when_cuts_are_shared_widely, set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			a_long_request_stays_in_the_limit_and_keeps_totals_and_needed_labels,
			set_up, tear_down),
		cmocka_unit_test_setup_teardown(at_worst_only_the_totals_are_left, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_heavy_stack_stays_whole_among_ever_new_light_ones,
						set_up, tear_down),
	};

	return cmocka_run_group_tests_name("history", tests, NULL, NULL);
}
