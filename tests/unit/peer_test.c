/* Real sockets on loopback. Each test runs with sock_diag, and with /proc/net/tcp. */
#include "server/http/peer.h"

#include <errno.h>
#include <linux/netlink.h>
#include <poll.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "server/http/listener.h"
#include "unit.h"

static bool uses_proc;

static struct {
	struct listener *listener;
	struct peer_finder *finder;
	uid_t uid;
	int client, accepted;
} rig;

static void listen_on(const char *text)
{
	union listener_address address;

	assert_int_equal(listener_parse(text, &address), 0);
	assert_int_equal(listener_new(&address, (struct listener_permissions){ 0 }, &rig.listener),
			 0);
	rig.finder = peer_finder_new(uses_proc ? -1 : peer_open_sock_diag(rig.listener->fd));
}

/* Root makes the socket as another user. The port of @text is replaced by the listener's. */
static void connect_to(const char *text, const char *interface)
{
	union listener_address address, any = { 0 };

	assert_int_equal(listener_parse(text, &address), 0);
	any.any.sa_family = address.any.sa_family;
	address.v4.sin_port = rig.listener->address.v4.sin_port;
	setfsuid(12345);
	rig.client = socket(address.any.sa_family, SOCK_STREAM, 0);
	rig.uid = setfsuid(geteuid());
	assert_int_equal(
		setsockopt(rig.client, SOL_SOCKET, SO_BINDTODEVICE, interface, strlen(interface)),
		0);
	/* connect() alone would share the port with other programs' connections. */
	assert_int_equal(bind(rig.client, &any.any, sizeof(any)), 0);
	assert_int_equal(connect(rig.client, &address.any, sizeof(address)), 0);
	poll(&(struct pollfd){ rig.listener->fd, POLLIN, 0 }, 1, -1);
	rig.accepted = accept(rig.listener->fd, NULL, NULL);
}

static void close_all(void)
{
	fd_close(&rig.client);
	fd_close(&rig.accepted);
	peer_finder_free(rig.finder);
	listener_free(rig.listener);
}

static void assert_user_is_known(void)
{
	struct peer peer = peer_find(rig.finder, rig.accepted);

	assert_true(peer.has_uid);
	assert_int_equal(peer.uid, rig.uid);
}

static void assert_user_is_unknown(void)
{
	assert_false(peer_find(rig.finder, rig.accepted).has_uid);
}

static void the_user_is_found_for_every_kind_of_address(void **state)
{
	static const char *const cases[][2] = {
		{ "127.0.0.1:0", "127.0.0.1:0" },
		{ "127.3.2.1:0", "127.3.2.1:0" },
		{ "[::1]:0", "[::1]:0" },
		{ "127.0.0.1:0", "[::ffff:127.0.0.1]:0" },
		{ "[::ffff:127.0.0.1]:0", "127.0.0.1:0" },
		{ "[::ffff:127.0.0.1]:0", "[::ffff:127.0.0.1]:0" },
	};

	(void)state;
	for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
		listen_on(cases[i / 2][0]);
		connect_to(cases[i / 2][1], i % 2 ? "lo" : "");
		assert_user_is_known();
		close_all();
	}
}

static void a_socket_that_nobody_holds_is_nobodys_and_not_roots(void **state)
{
	(void)state;
	for (int is_v6 = 0; is_v6 <= 1; is_v6++) {
		listen_on(is_v6 ? "[::1]:0" : "127.0.0.1:0");
		connect_to(is_v6 ? "[::1]:0" : "127.0.0.1:0", "");
		shutdown(rig.client, SHUT_WR);
		assert_user_is_known();
		fd_close(&rig.client);
		assert_user_is_unknown();
		/* This leads the other end to TIME_WAIT. */
		shutdown(rig.accepted, SHUT_WR);
		assert_user_is_unknown();
		close_all();
	}
}

static void an_orphan_with_unsent_data_is_nobodys(void **state)
{
	static const char block[1 << 16];

	(void)state;
	listen_on("127.0.0.1:0");
	connect_to("127.0.0.1:0", "");
	while (send(rig.client, block, sizeof(block), MSG_DONTWAIT) > 0)
		continue;
	fd_close(&rig.client);
	assert_user_is_unknown();
	close_all();
}

static void a_listener_on_the_port_of_a_vanished_client_is_not_taken_for_it(void **state)
{
	union listener_address address;
	struct listener *successor;

	(void)state;
	listen_on("127.0.0.1:0");
	connect_to("127.0.0.1:0", "");
	getsockname(rig.client, &address.any, &(socklen_t){ sizeof(address) });
	setsockopt(rig.client, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = true },
		   sizeof(struct linger));
	fd_close(&rig.client);
	assert_int_equal(listener_new(&address, (struct listener_permissions){ 0 }, &successor), 0);
	assert_user_is_unknown();
	listener_free(successor);
	close_all();
}

static void users_outside_dwells_user_namespace_are_not_all_the_same_one(void **state)
{
	int status;

	(void)state;
	listen_on("127.0.0.1:0");
	connect_to("127.0.0.1:0", "");

	pid_t child = fork();

	if (child == 0) {
		if (unshare(CLONE_NEWUSER) < 0)
			_exit(2);
		_exit(peer_find(peer_finder_new(uses_proc ? -1
							  : peer_open_sock_diag(rig.listener->fd)),
				rig.accepted)
			      .has_uid);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	close_all();
}

/* Leaves the kernel's answer to a request in a new socket, and passes that as systemd does. */
static void pass_used_socket(void)
{
	struct nlmsghdr request = { sizeof(request), NLMSG_NOOP,
				    .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK };
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG);
	auto_free char *pid = xasprintf("%d", getpid());

	if (send(fd, &request, sizeof(request), 0) < 0 || dup2(fd, SD_LISTEN_FDS_START) < 0)
		_exit(2);
	setenv("LISTEN_PID", pid, true);
	setenv("LISTEN_FDS", "1", true);
}

static void a_socket_from_systemd_is_emptied_and_used(void **state)
{
	int status;

	(void)state;
	listen_on("127.0.0.1:0");
	connect_to("127.0.0.1:0", "");

	pid_t child = fork();

	if (child == 0) {
		int listen_fd = dup(rig.listener->fd);

		pass_used_socket();

		struct peer peer =
			peer_find(peer_finder_new(peer_open_sock_diag(listen_fd)), rig.accepted);
		/* A socket that gives a wrong answer is closed. */
		bool is_empty =
			recv(SD_LISTEN_FDS_START, NULL, 0, MSG_DONTWAIT) < 0 && errno == EAGAIN;

		_exit(!is_empty || !peer.has_uid || peer.uid != rig.uid);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	close_all();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_user_is_found_for_every_kind_of_address),
		cmocka_unit_test(a_socket_that_nobody_holds_is_nobodys_and_not_roots),
		cmocka_unit_test(an_orphan_with_unsent_data_is_nobodys),
		cmocka_unit_test(a_listener_on_the_port_of_a_vanished_client_is_not_taken_for_it),
		cmocka_unit_test(users_outside_dwells_user_namespace_are_not_all_the_same_one),
		cmocka_unit_test(a_socket_from_systemd_is_emptied_and_used),
	};
	int failures = cmocka_run_group_tests_name("peer, by sock_diag", tests, NULL, NULL);

	uses_proc = true;
	return failures + cmocka_run_group_tests_name("peer, by /proc", tests, NULL, NULL);
}
