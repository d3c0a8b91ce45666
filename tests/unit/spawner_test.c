#include "helper/spawner.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "unit.h"

#define BURN_NS (20 * NS_PER_MS)

struct greeting {
	char name[16];
	int other_fds;
	pid_t spawner_pid;
};

static struct spawner *spawner;
static struct spawned child;

static int set_up(void **state)
{
	auto_close int inherited = fcntl(STDERR_FILENO, F_DUPFD, 20);

	(void)state;
	child = (struct spawned){ .pidfd = -1, .socket = -1 };
	return inherited < 0 ? -1 : spawner_new(&spawner);
}

static int tear_down(void **state)
{
	(void)state;
	fd_close(&child.pidfd);
	fd_close(&child.socket);
	spawner_free(spawner);
	return 0;
}

static int burn_greet_and_stay(int socket)
{
	struct greeting greeting = { .spawner_pid = getppid() };

	while (clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) < BURN_NS)
		continue;
	prctl(PR_GET_NAME, greeting.name);
	for (int fd = STDERR_FILENO + 1; fd < 100; fd++)
		greeting.other_fds += fd != socket && fcntl(fd, F_GETFD) >= 0;
	return write(socket, &greeting, sizeof(greeting)) < 0 ? 1 : pause();
}

static struct greeting start_child(void)
{
	struct greeting greeting = { 0 };

	assert_int_equal(spawner_fork(spawner, "dwell-greeter", burn_greet_and_stay, &child), 0);
	assert_int_equal(read(child.socket, &greeting, sizeof(greeting)), sizeof(greeting));
	return greeting;
}

static void a_helper_has_its_name_and_inherits_only_its_socket(void **state)
{
	struct greeting greeting = start_child();

	(void)state;
	assert_string_equal(greeting.name, "dwell-greeter");
	assert_int_equal(greeting.other_fds, 0);
}

static void usage_includes_the_helpers(void **state)
{
	struct spawner_usage usage = { 0 };

	(void)state;
	start_child();
	assert_int_equal(spawner_get_usage(spawner, &usage), 0);
	assert_true(usage.cpu_ns >= BURN_NS);
	assert_true(usage.memory_bytes > 0);
}

static void a_call_continues_a_stopped_spawner(void **state)
{
	struct spawner_usage usage = { 0 };

	(void)state;
	assert_int_equal(kill(start_child().spawner_pid, SIGSTOP), 0);
	assert_int_equal(spawner_get_usage(spawner, &usage), 0);
}

static void stopping_ends_the_helpers_and_refuses_new_ones(void **state)
{
	struct spawned refused;

	(void)state;
	start_child();
	spawner_stop(spawner);
	assert_int_equal(poll(&(struct pollfd){ child.pidfd, POLLIN, 0 }, 1, 60000), 1);
	assert_int_equal(spawner_fork(spawner, "late", burn_greet_and_stay, &refused), -EPIPE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_helper_has_its_name_and_inherits_only_its_socket,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(usage_includes_the_helpers, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_call_continues_a_stopped_spawner, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(stopping_ends_the_helpers_and_refuses_new_ones,
						set_up, tear_down),
	};

	return cmocka_run_group_tests_name("spawner", tests, NULL, NULL);
}
