#include "helper/helper.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "unit.h"

#define STALL_NS (100 * NS_PER_MS)
#define FOREVER_NS (3600 * NS_PER_S)

static struct spawner *spawner;

static int set_up(void **state)
{
	(void)state;
	/* A limit that fails to fire must not hang the suite. */
	alarm(120);
	return spawner_new(&spawner);
}

static int tear_down(void **state)
{
	(void)state;
	spawner_free(spawner);
	return 0;
}

/* Does as it is told, and then repeats the request. */
static int obey(int socket)
{
	struct message request = { 0 };

	while (message_receive(socket, &request, 100, 0, NULL) == 0) {
		const char *order = request.body.data;

		if (strcmp(order, "sleep") == 0)
			pause();
		if (strcmp(order, "crash") == 0)
			raise(SIGKILL);
		while (strcmp(order, "spin") == 0 ||
		       (strcmp(order, "work") == 0 &&
			clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) < 3 * STALL_NS))
			continue;
		message_send(socket, order, request.body.size, NULL, 0, NULL);
		message_clear(&request);
	}
	return 0;
}

static int call(const char *order, uint64_t total_ns)
{
	struct helper_limits limits = { STALL_NS, total_ns, .reply_bytes = 8 };
	scoped(helper) *helper = NULL;
	auto_message reply = { 0 };

	assert_int_equal(helper_new(spawner, "dwell-obey", obey, &helper), 0);

	int r = helper_call(helper, order, strlen(order), NULL, 0, &limits, &reply);

	if (r == 0)
		assert_string_equal(reply.body.data, order);
	return r;
}

static void a_stuck_helper_times_out_and_the_next_one_works(void **state)
{
	(void)state;
	assert_int_equal(call("sleep", FOREVER_NS), -ETIMEDOUT);
	assert_int_equal(call("hello", FOREVER_NS), 0);
}

static void a_crashed_helper_is_a_broken_pipe_and_the_next_one_works(void **state)
{
	(void)state;
	assert_int_equal(call("crash", FOREVER_NS), -EPIPE);
	assert_int_equal(call("hello", FOREVER_NS), 0);
}

static void a_helper_that_works_longer_than_the_stall_limit_is_not_stuck(void **state)
{
	(void)state;
	assert_int_equal(call("work", FOREVER_NS), 0);
}

static void a_helper_that_never_ends_meets_the_total_limit(void **state)
{
	(void)state;
	assert_int_equal(call("spin", STALL_NS), -ETIMEDOUT);
}

static void a_reply_past_the_limit_is_refused(void **state)
{
	(void)state;
	assert_int_equal(call("more than eight bytes", FOREVER_NS), -EMSGSIZE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_stuck_helper_times_out_and_the_next_one_works,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			a_crashed_helper_is_a_broken_pipe_and_the_next_one_works, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(
			a_helper_that_works_longer_than_the_stall_limit_is_not_stuck, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(a_helper_that_never_ends_meets_the_total_limit,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_reply_past_the_limit_is_refused, set_up,
						tear_down),
	};

	return cmocka_run_group_tests_name("helper", tests, NULL, NULL);
}
