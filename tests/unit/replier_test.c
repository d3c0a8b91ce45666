#include "server/http/replier.h"

#include <poll.h>
#include <semaphore.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "query_fixture.h"
#include "sample_history.h"
#include "server/http/routes/answer_profile.h"
#include "server/http/routes/api.h"

static void a_request_is_refused_when_its_windows_never_come(void **state)
{
	scoped(schedule) *schedule = NULL;
	scoped(history) *history = NULL;
	struct replier *replier = NULL;
	struct query query = { .span.next_ns = NS_PER_S };
	struct reply reply = { 0 };
	int client;

	(void)state;
	assert_int_equal(schedule_new(&schedule), 0);
	assert_int_equal(history_new(schedule_as_booker(schedule), 1 << 20, &history), 0);
	assert_int_equal(replier_new(history, 100 * NS_PER_MS, 1 << 20, &replier), 0);
	assert_int_equal(replier_submit(replier, NULL, &query, &client, 0), 0);
	assert_int_equal(poll(&(struct pollfd){ replier_fd(replier), POLLIN, 0 }, 1, 60000), 1);
	assert_ptr_equal(replier_take(replier, &reply), &client);
	assert_int_equal(reply.status, 503);
	assert_contains(reply.body.data, "stalled");
	reply_clear(&reply);
	replier_free(replier);
}

static sem_t disk;

static void answer(struct history *history, const struct history_hold *hold,
		   const struct query *query, struct reply *reply)
{
	(void)query;
	if (history_needs_store(history, hold))
		sem_wait(&disk);
	reply->status = MHD_HTTP_OK;
}

static void *await_reply(struct replier *replier, struct reply *reply)
{
	void *client;

	while (!(client = replier_take(replier, reply)))
		assert_int_equal(poll(&(struct pollfd){ replier_fd(replier), POLLIN, 0 }, 1, 60000),
				 1);
	return client;
}

static void assert_next_reply(struct replier *replier, const void *client, unsigned status)
{
	struct reply reply = { 0 };

	assert_ptr_equal(await_reply(replier, &reply), client);
	assert_int_equal(reply.status, status);
	reply_clear(&reply);
}

static void a_stuck_read_of_the_past_delays_no_live_request(void **state)
{
	scoped(schedule) *schedule = NULL;
	scoped(history) *history = NULL;
	struct replier *replier = NULL;
	int past, live;

	(void)state;
	sem_init(&disk, 0, 0);
	assert_int_equal(schedule_new(&schedule), 0);
	assert_int_equal(history_new(schedule_as_booker(schedule), 1 << 20, &history), 0);
	assert_int_equal(history_open_store(history, rig.directory, HOUR_NS, 1 << 30), 0);
	assert_int_equal(replier_new(history, 600 * NS_PER_S, 1 << 20, &replier), 0);
	assert_int_equal(replier_submit(replier, answer, &(struct query){ .span.last_ns = HOUR_NS },
					&past, 0),
			 0);
	assert_int_equal(replier_submit(replier, answer,
					&(struct query){ .span.next_ns = NS_PER_S }, &live, 0),
			 0);
	history_publish(history, rig_window(rig.unix_ns, NS_PER_S, 1), 0,
			clock_now_ns() + 2 * NS_PER_S);
	assert_next_reply(replier, &live, MHD_HTTP_OK);
	sem_post(&disk);
	assert_next_reply(replier, &past, MHD_HTTP_OK);
	replier_free(replier);
}

static void answer_from_files(struct history *history, const struct history_hold *hold,
			      const struct query *query, struct reply *reply)
{
	(void)history;
	(void)query;
	sem_wait(&disk);
	reply->status = hold ? MHD_HTTP_INTERNAL_SERVER_ERROR : MHD_HTTP_OK;
}

static void a_read_of_files_needs_no_window_and_delays_no_live_request(void **state)
{
	scoped(schedule) *schedule = NULL;
	scoped(history) *history = NULL;
	struct replier *replier = NULL;
	int files, live;

	(void)state;
	sem_init(&disk, 0, 0);
	assert_int_equal(schedule_new(&schedule), 0);
	assert_int_equal(history_new(schedule_as_booker(schedule), 1 << 20, &history), 0);
	assert_int_equal(replier_new(history, 600 * NS_PER_S, 1 << 20, &replier), 0);
	assert_int_equal(replier_submit(replier, answer_from_files,
					&(struct query){ .reads_files = true }, &files, 0),
			 0);
	assert_int_equal(replier_submit(replier, answer,
					&(struct query){ .span.next_ns = NS_PER_S }, &live, 0),
			 0);
	history_publish(history, rig_window(rig.unix_ns, NS_PER_S, 1), 0,
			clock_now_ns() + 2 * NS_PER_S);
	assert_next_reply(replier, &live, MHD_HTTP_OK);
	sem_post(&disk);
	assert_next_reply(replier, &files, MHD_HTTP_OK);
	replier_free(replier);
}

static sem_t rendering_began;

static void answer_slowly(struct history *history, const struct history_hold *hold,
			  const struct query *query, struct reply *reply)
{
	sem_post(&rendering_began);
	sem_wait(&disk);
	answer(history, hold, query, reply);
}

static void windows_are_taken_in_during_a_long_live_render(void **state)
{
	scoped(schedule) *schedule = NULL;
	scoped(history) *history = NULL;
	struct replier *replier = NULL;
	uint64_t cut_ns = clock_now_ns() + 100 * NS_PER_S;
	struct history_hold next = { .to_ns = cut_ns + NS_PER_S };
	int live;

	(void)state;
	sem_init(&disk, 0, 0);
	sem_init(&rendering_began, 0, 0);
	assert_int_equal(schedule_new(&schedule), 0);
	assert_int_equal(history_new(schedule_as_booker(schedule), 1 << 20, &history), 0);
	assert_int_equal(replier_new(history, 600 * NS_PER_S, 1 << 20, &replier), 0);
	assert_int_equal(replier_submit(replier, answer_slowly,
					&(struct query){ .span.next_ns = NS_PER_S }, &live, 0),
			 0);
	history_publish(history, rig_window(rig.unix_ns, NS_PER_S, 1), 0, cut_ns);
	sem_wait(&rendering_began);
	history_publish(history, rig_window(rig.unix_ns + NS_PER_S, NS_PER_S, 1), cut_ns,
			next.to_ns);
	for (int tries = 0; !history_covers(history, &next) && tries < 6000; tries++)
		poll(NULL, 0, 10);
	assert_true(history_covers(history, &next));
	sem_post(&disk);
	assert_next_reply(replier, &live, MHD_HTTP_OK);
	replier_free(replier);
}

static _Atomic int endless_count;

static void answer_never(struct history *history, const struct history_hold *hold,
			 const struct query *query, struct reply *reply)
{
	(void)history, (void)hold, (void)query;
	endless_count++;
	while (!interrupt_is_requested())
		poll(NULL, 0, 1);
	reply->status = MHD_HTTP_INTERNAL_SERVER_ERROR;
	endless_count--;
}

static void endless_queries_delay_no_quick_one_and_stop_with_their_clients(void **state)
{
	static const struct time_span spans[] = { { .next_ns = NS_PER_S }, { .last_ns = HOUR_NS } };
	scoped(schedule) *schedule = NULL;
	scoped(history) *history = NULL;
	struct replier *replier = NULL;
	int endless[20], quick;

	(void)state;
	alarm(120);
	sem_init(&disk, 0, 1000);
	assert_int_equal(schedule_new(&schedule), 0);
	assert_int_equal(history_new(schedule_as_booker(schedule), 1 << 20, &history), 0);
	assert_int_equal(history_open_store(history, rig.directory, HOUR_NS, 1 << 30), 0);
	assert_int_equal(replier_new(history, 600 * NS_PER_S, 1 << 20, &replier), 0);
	history_publish(history, rig_window(rig.unix_ns, NS_PER_S, 1), 0, clock_now_ns() + HOUR_NS);
	for (const struct time_span *span = spans; span < spans + COUNT_OF(spans); span++) {
		for (size_t i = 0; i < COUNT_OF(endless); i++)
			replier_submit(replier, answer_never, &(struct query){ .span = *span },
				       &endless[i], 0);
		while (!endless_count)
			poll(NULL, 0, 1);
		replier_submit(replier, answer, &(struct query){ .span = *span }, &quick, 0);
		assert_next_reply(replier, &quick, MHD_HTTP_OK);
		for (size_t i = 0; i < COUNT_OF(endless); i++)
			replier_cancel(replier, &endless[i]);
		while (endless_count)
			poll(NULL, 0, 1);
	}
	alarm(0);
	replier_free(replier);
}

static struct profile *wide_window(void)
{
	struct profile *window = profile_new();

	profile_range(window)->duration_ns = NS_PER_S;
	for (int i = 0; i < 600; i++) {
		auto_buffer stack = { 0 };

		for (int j = 0; j < 24; j++)
			buffer_printf(&stack, "%lx", random());
		sample_add(window, stack.data, "state=running", 1);
	}
	return window;
}

static void every_format_stops_soon_after_its_limit(void **state)
{
	scoped(profile) *window = wide_window();

	(void)state;
	for (const struct format *format = format_table; format->name; format++) {
		struct rendering rendering = { window, profile_type_find("cpu"), .max_rows = 1000 };
		auto_buffer whole = { 0 };
		auto_buffer stopped = { 0 };

		assert_int_equal(format->render(&rendering, &whole), 0);
		rendering.max_bytes = whole.size / 20;
		assert_int_equal(format->render(&rendering, &stopped), 0);
		assert_in_range(stopped.size, rendering.max_bytes + 1, whole.size * 2 / 3);
	}
}

static void assert_share_is_kept(replier_answer_fn *route, struct query whole, struct query less)
{
	scoped(schedule) *schedule = NULL;
	scoped(history) *history = NULL;
	struct replier *replier = NULL;
	struct reply reply = { 0 };

	assert_int_equal(schedule_new(&schedule), 0);
	assert_int_equal(history_new(schedule_as_booker(schedule), 16 << 20, &history), 0);
	assert_int_equal(replier_new(history, 600 * NS_PER_S, 64 << 10, &replier), 0);
	assert_int_equal(replier_submit(replier, route, &whole, &whole, 0), 0);
	assert_int_equal(replier_submit(replier, route, &less, &less, 0), 0);
	history_publish(history, wide_window(), 0, clock_now_ns() + 2 * NS_PER_S);
	for (int i = 0; i < 2; i++) {
		bool is_whole = await_reply(replier, &reply) == &whole;

		assert_int_equal(reply.status, is_whole ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_OK);
		if (is_whole)
			assert_contains(
				reply.body.data,
				"--max-memory; ask for less with max_stacks, or with filters");
		reply_clear(&reply);
	}
	replier_free(replier);
}

static void a_reply_past_its_share_is_refused_and_max_stacks_helps(void **state)
{
	(void)state;
	assert_share_is_kept(answer_profile, query_fixture(NULL, "seconds=1&format=folded"),
			     query_fixture(NULL, "seconds=1&format=folded&max_stacks=10"));
}

static void the_pages_profile_has_the_same_share(void **state)
{
	(void)state;
	assert_share_is_kept(api_answer_profile, query_fixture(&api_kind_profile, "seconds=1"),
			     query_fixture(&api_kind_profile, "seconds=1&max_stacks=10"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_request_is_refused_when_its_windows_never_come),
		cmocka_unit_test(every_format_stops_soon_after_its_limit),
		cmocka_unit_test(a_reply_past_its_share_is_refused_and_max_stacks_helps),
		cmocka_unit_test(the_pages_profile_has_the_same_share),
		RIG_TEST(endless_queries_delay_no_quick_one_and_stop_with_their_clients),
		RIG_TEST(windows_are_taken_in_during_a_long_live_render),
		RIG_TEST(a_read_of_files_needs_no_window_and_delays_no_live_request),
		RIG_TEST(a_stuck_read_of_the_past_delays_no_live_request),
	};

	return cmocka_run_group_tests_name("replier", tests, NULL, NULL);
}
