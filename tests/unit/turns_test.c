/* One lane is simulated in steps of 10 ms, with queries whose costs the test knows. */
#include "server/http/turns.h"

#include "base/alloc.h"
#include "unit.h"

#define STEP_NS (10 * NS_PER_MS)

struct job {
	struct turn turn;
	uint64_t cost_ns, spent_ns, done_ns;
};

static struct lane {
	turn_list turns;
	struct job jobs[256], *running[2];
	uint64_t now_ns;
} lane;

static int reset(void **state)
{
	(void)state;
	array_free(&lane.turns);
	lane = (struct lane){ .now_ns = NS_PER_S };
	return 0;
}

static struct job *submit(uint64_t peer_id, uint64_t cost_ms)
{
	struct job *job = &lane.jobs[lane.turns.count];

	*job = (struct job){ { peer_id, .state = TURN_QUEUED }, .cost_ns = cost_ms * NS_PER_MS };
	turns_add(&lane.turns, &job->turn);
	return job;
}

static void step(void)
{
	for (int is_express = 0; is_express <= 1; is_express++)
		if (!lane.running[is_express])
			lane.running[is_express] = (struct job *)turns_start_next(
				&lane.turns, 0, is_express, lane.now_ns);
	lane.now_ns += STEP_NS;
	for (int is_express = 0; is_express <= 1; is_express++) {
		struct job *job = lane.running[is_express];

		if (!job)
			continue;
		job->spent_ns += STEP_NS;
		if (lane.now_ns - job->turn.started_ns >= job->cost_ns) {
			job->turn.state = TURN_DONE;
			job->done_ns = lane.now_ns;
		} else if (turns_must_yield(&lane.turns, &job->turn, lane.now_ns)) {
			turns_requeue(&job->turn, lane.now_ns);
		}
		if (job->turn.state != TURN_RUNNING)
			lane.running[is_express] = NULL;
	}
}

static uint64_t await_ms(const struct job *job)
{
	uint64_t start_ns = lane.now_ns;

	while (!job->done_ns)
		step();
	return (lane.now_ns - start_ns) / NS_PER_MS;
}

static void a_query_that_is_alone_is_never_stopped(void **state)
{
	(void)state;
	assert_int_equal(await_ms(submit(1, 30000)), 30000);
}

static void a_quick_query_waits_one_slice_and_all_end_with_bounded_waste(void **state)
{
	for (unsigned seed = 1; seed <= 20; seed++) {
		srandom(seed);
		reset(state);
		for (int round = 0; round < 8; round++) {
			for (uint64_t count = random_below(12); count > 0; count--)
				submit(1, 10 << random_below(10));
			for (uint64_t steps = random_below(100); steps > 0; steps--)
				step();
			assert_in_range(await_ms(submit(1, 50)), 50, 150);
		}
		for (struct job *job = lane.jobs; job < lane.jobs + lane.turns.count; job++) {
			await_ms(job);
			assert_true(job->spent_ns <= 3 * job->cost_ns);
		}
	}
}

static void a_middling_query_overtakes_a_backlog_of_slow_ones(void **state)
{
	(void)state;
	for (int i = 0; i < 20; i++)
		submit(1, 2000);
	assert_in_range(await_ms(submit(1, 500)), 500, 1500);
}

static void a_peer_gets_its_share_however_many_queries_another_has(void **state)
{
	struct job *modest = submit(1, 2000);

	(void)state;
	for (int i = 0; i < 100; i++)
		submit(2, 2000);
	assert_in_range(await_ms(modest), 2000, 6000);
}

static void room_is_made_at_the_cost_of_a_greedy_peer_or_a_slow_query(void **state)
{
	struct job *modest = submit(1, 2000), *newest = NULL;

	(void)state;
	for (int i = 0; i < 5; i++)
		newest = submit(2, 2000);
	assert_ptr_equal(turns_choose_displaced(&lane.turns, 1), newest);
	assert_null(turns_choose_displaced(&lane.turns, 2));
	for (int i = 0; i < 50; i++)
		step();

	const struct turn *slow = turns_choose_displaced(&lane.turns, 2);

	assert_true(slow->is_retry && slow->state == TURN_QUEUED && slow != &modest->turn);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_query_that_is_alone_is_never_stopped, reset),
		cmocka_unit_test(a_quick_query_waits_one_slice_and_all_end_with_bounded_waste),
		cmocka_unit_test_setup(a_middling_query_overtakes_a_backlog_of_slow_ones, reset),
		cmocka_unit_test_setup(a_peer_gets_its_share_however_many_queries_another_has,
				       reset),
		cmocka_unit_test_setup(room_is_made_at_the_cost_of_a_greedy_peer_or_a_slow_query,
				       reset),
	};

	return cmocka_run_group_tests_name("turns", tests, NULL, NULL);
}
