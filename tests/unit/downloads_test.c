#include <arpa/inet.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "object_fixture.h"

#define SERVER_PORT "8002"
#define SERVER_URL "http://127.0.0.1:" SERVER_PORT

enum {
	POLL_US = 20000,
	MAX_POLLS = 6000,
};

static pid_t server;

/* debuginfod listens on every interface, so it gets a network that has only loopback. */
static void enter_private_network(void)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };

	if (unshare(CLONE_NEWNET) < 0 && unshare(CLONE_NEWUSER | CLONE_NEWNET) < 0)
		fail_msg("this test needs root or user namespaces");

	auto_close int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	assert_int_equal(ioctl(fd, SIOCSIFFLAGS, &loopback), 0);
	setenv("no_proxy", "*", 1);
}

static int start_server(void **state)
{
	enter_private_network();
	if (fixture_setup(state) < 0)
		return -1;
	/* Each program has its own build ID. The last two share a supplement. */
	fixture_shell(
		"mkdir served && for n in 1 2 3 4; do "
		"gcc -O2 -g -Wl,--build-id=0xabcdef0$n -o whole $SAMPLES/plain.c && "
		"objcopy --only-keep-debug whole served/$n.debug && strip -o app$n whole || exit; "
		"done && dwz -m served/common -M /nowhere served/3.debug served/4.debug && "
		"gcc -O2 -s -o unknown $SAMPLES/plain.c");
	server = fork();
	if (server == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		execlp("sh", "sh", "-c",
		       "exec debuginfod -p " SERVER_PORT " -d :memory: -c 1 -F served >log 2>&1",
		       NULL);
		_exit(EXIT_FAILURE);
	}
	fixture_shell("for i in $(seq 1200); do kill -0 %d || exit; "
		      "curl -s " SERVER_URL
		      "/metrics | grep -q '^scanned_files_total.* 5$' && exit; "
		      "sleep 0.1; done; false",
		      server);
	return 0;
}

static int stop_server(void **state)
{
	if (server > 0) {
		kill(server, SIGKILL);
		waitpid(server, NULL, 0);
	}
	return fixture_teardown(state);
}

static void use_server(const char *url)
{
	setenv("DEBUGINFOD_URLS", url, 1);
	fixture_restart(0);
}

static bool is_provisional(const struct fixture_file *file)
{
	scoped(object_names) *names = fixture_ask(file, fixture_offset_of("whole", "in_inner"));

	return names->is_provisional;
}

static const char *describe_in_the_end(const char *path)
{
	scoped(fixture_file) *file = fixture_open(path);

	for (int i = 0; is_provisional(file); i++) {
		assert_true(i < MAX_POLLS);
		usleep(POLL_US);
	}
	return fixture_describe(file, fixture_offset_of("whole", "in_inner"));
}

static void server_names_a_stripped_program_and_the_cache_outlasts_it(void **state)
{
	(void)state;
	use_server("");
	assert_string_equal(describe_in_the_end("app1"), "");
	use_server(SERVER_URL);
	assert_string_equal(describe_in_the_end("app1"), FIXTURE_INLINED);
	use_server("http://127.0.0.1:1");
	assert_string_equal(describe_in_the_end("app1"), FIXTURE_INLINED);
}

static void supplement_is_downloaded_too(void **state)
{
	(void)state;
	use_server(SERVER_URL);
	assert_string_equal(describe_in_the_end("app3"), FIXTURE_INLINED);
}

static void file_that_the_server_lacks_stops_being_provisional(void **state)
{
	(void)state;
	use_server(SERVER_URL);
	assert_string_equal(describe_in_the_end("unknown"), "");
}

static void limit_cache(uint64_t size_bytes)
{
	auto_free char *data_dir = xasprintf("%s/data", fixture.directory);
	struct objects_options options = { fixture.spawner, data_dir, 1 << 30, size_bytes };

	use_server(SERVER_URL);
	objects_free(take_ptr(fixture.objects));
	fixture_shell("rm -rf data/debuginfod");
	assert_int_equal(objects_new(&options, &fixture.objects), 0);
}

static void cache_stays_within_its_size(void **state)
{
	uint64_t size = strtoull(fixture_shell("wc -c <served/1.debug"), NULL, 10);

	(void)state;
	limit_cache(size * 3 / 2);
	assert_string_equal(describe_in_the_end("app1"), FIXTURE_INLINED);
	assert_string_equal(describe_in_the_end("app2"), FIXTURE_INLINED);
	assert_string_equal(fixture_shell("ls data/debuginfod | grep debug"), "abcdef02.debug\n");

	limit_cache(size / 2);
	assert_string_equal(describe_in_the_end("app1"), "");
	assert_string_equal(fixture_shell("ls data/debuginfod"), "");
}

static void server_that_hangs_delays_nothing(void **state)
{
	struct sockaddr_in address = { AF_INET, htons(8003), { htonl(INADDR_LOOPBACK) }, { 0 } };
	auto_close int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct timeval patience = { .tv_sec = 120 };
	char request[4096];

	(void)state;
	assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof(address)), 0);
	assert_int_equal(listen(listener, 1), 0);
	setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	use_server("http://127.0.0.1:8003");

	scoped(fixture_file) *stripped = fixture_open("unknown");

	assert_true(is_provisional(stripped));

	auto_close int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	assert_true(read(client, request, sizeof(request)) > 0);
	assert_true(is_provisional(stripped));
	assert_string_equal(describe_in_the_end("whole"), FIXTURE_INLINED);
	/* All that was answered while the download still waited. Stopping abandons it. */
	assert_int_equal(recv(client, request, sizeof(request), MSG_DONTWAIT), -1);
	use_server("");
	assert_int_equal(read(client, request, sizeof(request)), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(server_names_a_stripped_program_and_the_cache_outlasts_it),
		cmocka_unit_test(supplement_is_downloaded_too),
		cmocka_unit_test(file_that_the_server_lacks_stops_being_provisional),
		cmocka_unit_test(cache_stays_within_its_size),
		cmocka_unit_test(server_that_hangs_delays_nothing),
	};

	return cmocka_run_group_tests(tests, start_server, stop_server);
}
