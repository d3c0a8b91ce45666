#include "http/replier.h"

#include <poll.h>

#include "base/clock.h"
#include "sample_profiles.h"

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
	assert_int_equal(history_new(schedule, 1 << 20, &history), 0);
	assert_int_equal(replier_new(history, 100 * NS_PER_MS, &replier), 0);
	assert_int_equal(replier_submit(replier, NULL, &query, &client), 0);
	assert_int_equal(poll(&(struct pollfd){ replier_fd(replier), POLLIN, 0 }, 1, 60000), 1);
	assert_ptr_equal(replier_take(replier, &reply), &client);
	assert_int_equal(reply.status, 503);
	assert_contains(reply.body.data, "stalled");
	reply_clear(&reply);
	replier_free(replier);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_request_is_refused_when_its_windows_never_come),
	};

	return cmocka_run_group_tests_name("replier", tests, NULL, NULL);
}
