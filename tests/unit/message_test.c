#include "helper/message.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "unit.h"

static int ends[2];
static char big[4 << 20];

static int set_up(void **state)
{
	(void)state;
	return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
}

static int tear_down(void **state)
{
	(void)state;
	fd_close(&ends[0]);
	fd_close(&ends[1]);
	return 0;
}

static void messages_keep_their_bounds_and_their_descriptors(void **state)
{
	auto_message first = { 0 };
	auto_message second = { 0 };
	int pipe_ends[2];
	char byte = 0;

	(void)state;
	assert_int_equal(pipe(pipe_ends), 0);
	assert_int_equal(message_send(ends[0], NULL, 0, NULL, 0, NULL), 0);
	assert_int_equal(message_send(ends[0], "two", 3, pipe_ends, 2, NULL), 0);
	close(pipe_ends[0]);
	close(pipe_ends[1]);
	assert_int_equal(message_receive(ends[1], &first, 3, 2, NULL), 0);
	assert_int_equal(first.body.size + first.fd_count, 0);
	assert_int_equal(message_receive(ends[1], &second, 3, 2, NULL), 0);
	assert_string_equal(second.body.data, "two");
	assert_int_equal(second.fd_count, 2);
	assert_int_equal(write(second.fds[1], "x", 1), 1);
	assert_int_equal(read(second.fds[0], &byte, 1), 1);
	assert_int_equal(byte, 'x');
}

static void descriptors_past_the_limit_are_dropped(void **state)
{
	auto_message message = { 0 };

	(void)state;
	assert_int_equal(message_send(ends[0], "x", 1, (int[]){ 2, 2, 2 }, 3, NULL), 0);
	assert_int_equal(message_receive(ends[1], &message, 1, 1, NULL), 0);
	assert_int_equal(message.fd_count, 1);
}

static void *send_big(void *result)
{
	*(int *)result = message_send(ends[0], big, sizeof(big), NULL, 0, NULL);
	return NULL;
}

static void a_message_larger_than_the_socket_arrives_whole(void **state)
{
	(void)state;
	auto_message message = { 0 };
	pthread_t sender;
	int result = -1;

	for (size_t i = 0; i < sizeof(big); i++)
		big[i] = (char)(i % 251);
	assert_int_equal(pthread_create(&sender, NULL, send_big, &result), 0);
	assert_int_equal(message_receive(ends[1], &message, sizeof(big), 0, NULL), 0);
	pthread_join(sender, NULL);
	assert_int_equal(result, 0);
	assert_memory_equal(message.body.data, big, sizeof(big));
}

static void a_message_past_the_limit_is_refused_with_its_descriptors(void **state)
{
	auto_message message = { 0 };

	(void)state;
	assert_int_equal(message_send(ends[0], "four", 4, (int[]){ 2 }, 1, NULL), 0);
	assert_int_equal(message_receive(ends[1], &message, 3, 1, NULL), -EMSGSIZE);
	assert_int_equal(message.body.size + message.fd_count, 0);
}

static void a_peer_that_leaves_halfway_is_a_broken_pipe(void **state)
{
	auto_message message = { 0 };
	uint64_t promised = 100;

	(void)state;
	assert_int_equal(write(ends[0], &promised, sizeof(promised)), sizeof(promised));
	fd_close(&ends[0]);
	assert_int_equal(message_receive(ends[1], &message, 100, 0, NULL), -EPIPE);
	assert_int_equal(message_send(ends[1], "x", 1, NULL, 0, NULL), -EPIPE);
}

static int give_up(struct message_waiter *waiter, short events)
{
	(void)waiter;
	(void)events;
	return -ETIMEDOUT;
}

static void a_waiter_can_end_a_transfer(void **state)
{
	struct message_waiter waiter = { give_up };
	auto_message message = { 0 };

	(void)state;
	assert_int_equal(message_receive(ends[1], &message, 1, 0, &waiter), -ETIMEDOUT);
	assert_int_equal(message_send(ends[0], big, sizeof(big), NULL, 0, &waiter), -ETIMEDOUT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(messages_keep_their_bounds_and_their_descriptors,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(descriptors_past_the_limit_are_dropped, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_message_larger_than_the_socket_arrives_whole,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			a_message_past_the_limit_is_refused_with_its_descriptors, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(a_peer_that_leaves_halfway_is_a_broken_pipe, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_waiter_can_end_a_transfer, set_up, tear_down),
	};

	return cmocka_run_group_tests_name("message", tests, NULL, NULL);
}
