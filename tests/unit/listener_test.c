#include "server/http/listener.h"

#include <errno.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit.h"

static int listen_on(const char *text, struct listener **listener)
{
	union listener_address address;

	assert_int_equal(listener_parse(text, &address), 0);
	return listener_new(&address, (struct listener_permissions){ 0 }, listener);
}

static void addresses_are_parsed_and_told_local_or_not(void **state)
{
	(void)state;
	static const struct {
		const char *text, *description;
		bool is_local;
	} cases[] = {
		{ "localhost:80", "http://127.0.0.1:80", true },
		{ "[::ffff:127.0.0.1]:1", "http://[::ffff:127.0.0.1]:1", true },
		{ "[::ffff:192.0.2.1]:1", "http://[::ffff:192.0.2.1]:1", false },
		{ "127.1.2.3:0", "http://127.1.2.3:0", true },
		{ "[::1]:65535", "http://[::1]:65535", true },
		{ "unix:a:b", "unix:a:b", true },
		{ "0.0.0.0:1", "http://0.0.0.0:1", false },
		{ "192.0.2.127:1", "http://192.0.2.127:1", false },
		{ "[::]:1", "http://[::]:1", false },
	};
	static const char *const bad[] = {
		"",       "80",   ":80",   "localhost",      "localhost:65536",
		"::1:80", "[:80", "[]:80", "example.org:80", "unix:"
	};
	union listener_address address;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_int_equal(listener_parse(cases[i].text, &address), 0);

		auto_free char *description = listener_describe(&address, false);

		assert_string_equal(description, cases[i].description);
		assert_int_equal(listener_is_local(&address), cases[i].is_local);
	}
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_int_equal(listener_parse(bad[i], &address), -EINVAL);
}

static void a_busy_port_is_reported(void **state)
{
	scoped(listener) *first = NULL;
	scoped(listener) *second = NULL;

	(void)state;
	assert_int_equal(listen_on("localhost:0", &first), 0);
	assert_int_equal(listener_new(&first->address, (struct listener_permissions){ 0 }, &second),
			 -EADDRINUSE);
}

static void every_address_means_ipv4_on_a_kernel_without_ipv6(void **state)
{
	pid_t child = fork();
	int status;

	(void)state;
	if (!child) {
		scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
		struct listener *listener;

		seccomp_rule_add(filter, SCMP_ACT_ERRNO(EAFNOSUPPORT), SCMP_SYS(socket), 1,
				 SCMP_A0(SCMP_CMP_EQ, AF_INET6, 0));
		/* The port is bound, but never opened to the network. */
		seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), SCMP_SYS(listen), 0);
		if (seccomp_load(filter) || listen_on("[::1]:0", &listener) != -EAFNOSUPPORT ||
		    listen_on("[::]:0", &listener))
			_exit(1);
		_exit(listener->address.any.sa_family != AF_INET ||
		      listener->address.v4.sin_addr.s_addr != INADDR_ANY);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static void a_socket_is_private_and_replaces_only_a_dead_socket(void **state)
{
	char dir[] = "/tmp/dwell-listener-XXXXXX";
	auto_free char *text = xasprintf("unix:%s/socket", mkdtemp(dir));
	auto_free char *not_a_socket = xasprintf("unix:%s", dir);
	struct listener *first = NULL, *second = NULL;
	struct stat status;

	(void)state;
	assert_int_equal(listen_on(text, &first), 0);
	assert_int_equal(stat(first->address.local.sun_path, &status), 0);
	assert_int_equal(status.st_mode & 0777, 0600);
	assert_int_equal(listen_on(text, &second), -EADDRINUSE);
	assert_int_equal(listen_on(not_a_socket, &second), -EEXIST);
	fd_close(&first->fd);
	assert_int_equal(listen_on(text, &second), 0);
	listener_free(second);
	assert_int_equal(rmdir(dir), 0);
	listener_free(first);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(addresses_are_parsed_and_told_local_or_not),
		cmocka_unit_test(a_busy_port_is_reported),
		cmocka_unit_test(every_address_means_ipv4_on_a_kernel_without_ipv6),
		cmocka_unit_test(a_socket_is_private_and_replaces_only_a_dead_socket),
	};

	return cmocka_run_group_tests_name("listener", tests, NULL, NULL);
}
