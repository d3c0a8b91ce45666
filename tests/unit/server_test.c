/* A real server on loopback. The test plays the collector, so no request waits for a clock. */
#include "server/server.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "sample_profiles.h"
#include "server/http/connections.h"
#include "server/http/listener.h"

static struct {
	struct spawner *spawner;
	struct listener *listener;
	struct access *access;
	struct members *members;
	struct schedule *schedule;
	struct history *history;
	struct server *server;
	pthread_t thread;
	int stop_fd;
	const char *_Atomic trouble;
	uint64_t latest_ns;
	struct buffer reply;
} rig;

static void get_stats(void *context, struct collector_stats *stats, struct buffer *unit_times)
{
	(void)context;
	(void)unit_times;
	*stats = (struct collector_stats){ .lost_ns[COLLECTOR_BLOCKED] = 1050 * NS_PER_MS };
}

static const char *get_trouble(void *context)
{
	(void)context;
	return rig.trouble;
}

static void *serve(void *server)
{
	server_run(server, rig.stop_fd, UINT64_MAX);
	server_free(server);
	return NULL;
}

static int set_up(void **state)
{
	union listener_address address;
	struct rlimit files;

	/* A reply that never comes must not hang the suite. */
	alarm(120);
	getrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	memset(&rig, 0, sizeof(rig));
	rig.stop_fd = eventfd(0, EFD_CLOEXEC);
	if (spawner_new(&rig.spawner) || listener_parse("localhost:0", &address) ||
	    listener_new(&address, (struct listener_permissions){ 0 }, &rig.listener) ||
	    access_new(&(struct access_options){ .address = &address, .own_uid = geteuid() },
		       &rig.access, &rig.reply) ||
	    members_new(rig.spawner, &rig.members) || schedule_new(&rig.schedule) ||
	    history_new(schedule_as_booker(rig.schedule), 256 << 20, &rig.history))
		return -1;

	struct server_options options = {
		.listen_fd = rig.listener->fd,
		.sock_diag_fd = peer_open_sock_diag(rig.listener->fd),
		.sources = { .history = rig.history,
			     .spawner = rig.spawner,
			     .get_stats = get_stats,
			     .get_trouble = get_trouble },
		.unsent_limit_bytes = 40 << 20,
		.access = rig.access,
		.members = rig.members,
		.arrival_ns = *state ? *(uint64_t *)*state : 600 * NS_PER_S,
	};

	return server_new(&options, &rig.server)
		       ?: pthread_create(&rig.thread, NULL, serve, rig.server);
}

static int tear_down(void **state)
{
	(void)state;
	eventfd_write(rig.stop_fd, 1);
	pthread_join(rig.thread, NULL);
	history_free(rig.history);
	schedule_free(rig.schedule);
	listener_free(rig.listener);
	access_free(rig.access);
	members_free(rig.members);
	spawner_free(rig.spawner);
	buffer_clear(&rig.reply);
	return close(rig.stop_fd);
}

static int connect_client(void)
{
	int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	assert_int_equal(connect(client, &rig.listener->address.any, sizeof(struct sockaddr_in)),
			 0);
	return client;
}

static int ask(const char *method_and_path)
{
	int client = connect_client();
	auto_free char *request = xasprintf(
		"%s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n", method_and_path);

	assert_int_equal(send(client, request, strlen(request), MSG_NOSIGNAL), strlen(request));
	return client;
}

/* Returns the status, and leaves the whole reply in rig.reply. */
static long read_reply(int client)
{
	buffer_clear(&rig.reply);
	buffer_read_fd(&rig.reply, client, SIZE_MAX);
	close(client);
	assert_true(rig.reply.size > strlen("HTTP/1.1 "));
	return strtol(rig.reply.data + strlen("HTTP/1.1 "), NULL, 10);
}

static void await_metric(const char *name, int value)
{
	auto_free char *line = xasprintf("\ndwell_%s %d\n", name, value);

	while (read_reply(ask("GET /metrics")) != 200 || !strstr(rig.reply.data, line))
		usleep(1000);
}

/* Cuts windows until @seconds after the first request. Each has a sample with @stack that weighs
 * as much as the window is long. */
static void collect(unsigned seconds, const char *stack)
{
	uint64_t end_ns = schedule_next_ns(rig.schedule) + seconds * NS_PER_S;

	while (rig.latest_ns < end_ns) {
		uint64_t to_ns = schedule_take(rig.schedule, schedule_next_ns(rig.schedule));
		struct profile *window = profile_new();

		sample_add(window, stack, "comm=a state=running", (int64_t)(to_ns - rig.latest_ns));
		sample_add(window, "other", "comm=b state=running", 1);
		history_publish(rig.history, window, rig.latest_ns, to_ns);
		rig.latest_ns = to_ns;
	}
}

static void overlapping_requests_get_their_own_length_and_filters(void **state)
{
	int brief = ask("GET /profile?seconds=2&format=folded&comm!=b");
	int lengthy = ask("GET /profile?seconds=25&format=folded&comm%21=b&");
	int scraper = ask("GET /debug/pprof/profile?seconds=4");

	(void)state;
	await_metric("http_waiting_requests", 3);
	collect(100, "main");
	assert_int_equal(read_reply(brief), 200);
	assert_string_equal(strstr(rig.reply.data, "\r\n\r\n"), "\r\n\r\na;main 2000000000\n");
	assert_contains(rig.reply.data, "Dwell-Comment: Covers ");
	assert_int_equal(read_reply(lengthy), 200);
	assert_contains(rig.reply.data, "\r\n\r\na;main 25000000000\n");
	assert_int_equal(read_reply(scraper), 200);
	assert_contains(rig.reply.data, "Content-Type: application/octet-stream\r\n");
	assert_contains(rig.reply.data, "\r\n\r\n\x1f\x8b");
}

static void a_client_that_hangs_up_costs_no_cut_and_no_render(void **state)
{
	uint64_t idle_ns = schedule_next_ns(rig.schedule);
	int client = ask("GET /profile?seconds=1");

	(void)state;
	await_metric("http_waiting_requests", 1);
	assert_int_not_equal(schedule_next_ns(rig.schedule), idle_ns);
	close(client);
	await_metric("http_abandoned_requests_total", 1);
	assert_int_equal(schedule_next_ns(rig.schedule), idle_ns);
	collect(20, "main");
	await_metric("http_connections", 1);
	assert_contains(rig.reply.data, "\ndwell_profiles_rendered_total 0\n");
}

static void refusals_are_one_line_of_text_that_pprof_shows(void **state)
{
	(void)state;
	assert_int_equal(read_reply(ask("GET /profile?type=%0d%0a%1b%ff")), 400);
	assert_contains(
		rig.reply.data,
		"cannot be \"???\ufffd\"; give cpu, offcpu, wall, wakers, event or calls.\n");
	assert_contains(rig.reply.data, "X-Go-Pprof: 1\r\n");
	assert_contains(rig.reply.data, "Content-Type: text/plain");
	assert_int_equal(read_reply(ask("GET /profile?comm=a%00b")), 400);
	assert_int_equal(read_reply(ask("GET /healthz?seconds=1")), 400);
	assert_int_equal(read_reply(ask("GET /profile/")), 404);
	assert_int_equal(read_reply(ask("POST /profile")), 405);
	assert_contains(rig.reply.data, "Allow: GET, HEAD\r\n");
}

static void a_url_of_any_size_is_answered(void **state)
{
	auto_buffer lengthy = { 0 };
	auto_buffer crowded = { 0 };

	(void)state;
	buffer_printf(&lengthy, "GET /profile?type=");
	buffer_printf(&crowded, "GET /profile?a");
	for (int i = 1; i < 800; i++) {
		buffer_printf(&lengthy, "%040d", 0);
		buffer_printf(&crowded, "&a");
		assert_int_equal(read_reply(ask(lengthy.data)),
				 lengthy.size - strlen("GET ") > SERVER_MAX_URL_BYTES ? 414 : 400);
		assert_int_equal(read_reply(ask(crowded.data)),
				 i < SERVER_MAX_PARAMETERS ? 400 : 414);
	}
	assert_contains(rig.reply.data, "at most 8192 bytes and 128 parameters");
	await_metric("http_connections", 1);
}

static void health_and_metrics_follow_the_collector(void **state)
{
	(void)state;
	assert_int_equal(read_reply(ask("HEAD /healthz")), 200);
	rig.trouble = "no window for a minute";
	assert_int_equal(read_reply(ask("GET /healthz")), 503);
	assert_contains(rig.reply.data, "\r\n\r\nno window for a minute\n");
	await_metric("healthy", 0);
	assert_contains(rig.reply.data, "# TYPE dwell_lost_seconds_total counter\n");
	assert_contains(rig.reply.data,
			"dwell_lost_seconds_total{state=\"blocked\"} 1.050000000\n");
}

static void requests_past_the_limit_are_refused_and_the_waiting_hear_of_a_stop(void **state)
{
	int clients[REPLIER_MAX_WAITING];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(clients); i++)
		clients[i] = ask("GET /profile");
	await_metric("http_waiting_requests", REPLIER_MAX_WAITING);
	assert_int_equal(read_reply(ask("GET /profile")), 503);
	assert_contains(rig.reply.data, "256 requests are waiting");
	eventfd_write(rig.stop_fd, 1);
	for (size_t i = 0; i < COUNT_OF(clients); i++) {
		assert_int_equal(read_reply(clients[i]), 503);
		assert_contains(rig.reply.data, "dwell is stopping");
	}
}

static bool is_hung_up(int client, int timeout_ms)
{
	return poll(&(struct pollfd){ client, POLLRDHUP, 0 }, 1, timeout_ms) == 1;
}

static void a_flood_of_connections_displaces_only_its_own_oldest(void **state)
{
	int waiting = ask("GET /profile?seconds=1"), flood[SERVER_MAX_CONNECTIONS + 200];

	(void)state;
	await_metric("http_waiting_requests", 1);
	for (size_t i = 0; i < COUNT_OF(flood); i++) {
		flood[i] = connect_client();
		send(flood[i], "GET /", i % 2 ? strlen("GET /") : 0, MSG_NOSIGNAL);
	}
	assert_int_equal(read_reply(ask("GET /healthz")), 200);
	assert_int_equal(read_reply(ask("GET /metrics")), 200);
	assert_true(is_hung_up(flood[0], -1));
	assert_false(is_hung_up(flood[COUNT_OF(flood) - 1], 0));
	collect(20, "main");
	assert_int_equal(read_reply(waiting), 200);
	for (size_t i = 0; i < COUNT_OF(flood); i++)
		close(flood[i]);
	await_metric("http_connections", 1);
}

static void a_request_that_trickles_in_loses_its_place_and_one_that_waits_keeps_it(void **state)
{
	static const char first[] = "GET /healthz HTTP/1.1\r\n\r\nGET /";
	int waiting = ask("GET /profile?seconds=1");

	(void)state;
	for (int has_asked_before = 0; has_asked_before <= 1; has_asked_before++) {
		auto_close int slow = connect_client();

		send(slow, first, has_asked_before ? strlen(first) : 0, MSG_NOSIGNAL);
		while (send(slow, "a", 1, MSG_NOSIGNAL) == 1)
			usleep(50000);
	}
	collect(20, "main");
	assert_int_equal(read_reply(waiting), 200);
}

/* Each reply is within the limit, and two are past it. The third is refused, unless it comes so
 * late that the first is dropped for it. */
static void replies_that_nobody_fetches_do_not_pile_up(void **state)
{
	auto_free char *huge_name = xasprintf("%032000000d", 0);
	int clients[3], whole_count = 0;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(clients); i++)
		clients[i] = ask("GET /profile?seconds=1&format=folded");
	await_metric("http_waiting_requests", COUNT_OF(clients));
	collect(20, huge_name);
	await_metric("http_waiting_requests", 0);
	for (size_t i = 0; i < COUNT_OF(clients); i++)
		whole_count += read_reply(clients[i]) == 200 && rig.reply.size > strlen(huge_name);
	assert_int_equal(whole_count, 2);
}

static void clients_that_never_read_give_way_to_one_that_does(void **state)
{
	auto_free char *huge_name = xasprintf("%032000000d", 0);
	int stalled[2], reader;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(stalled); i++)
		stalled[i] = ask("GET /profile?seconds=1&format=folded");
	await_metric("http_waiting_requests", COUNT_OF(stalled));
	reader = ask("GET /profile?seconds=100&format=folded");
	await_metric("http_waiting_requests", COUNT_OF(stalled) + 1);
	collect(20, huge_name);
	await_metric("http_waiting_requests", 1);
	sleep(CONNECTIONS_STALL_NS / NS_PER_S + 1);
	collect(200, "main");
	assert_int_equal(read_reply(reader), 200);
	assert_true(rig.reply.size > strlen(huge_name));
	assert_true(is_hung_up(stalled[0], 0) || is_hung_up(stalled[1], 0));
	close(stalled[0]);
	close(stalled[1]);
}

int main(void)
{
	uint64_t arrival_ns = NS_PER_S;
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate_setup_teardown(
			a_request_that_trickles_in_loses_its_place_and_one_that_waits_keeps_it,
			set_up, tear_down, &arrival_ns),
		cmocka_unit_test_setup_teardown(
			overlapping_requests_get_their_own_length_and_filters, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_client_that_hangs_up_costs_no_cut_and_no_render,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(refusals_are_one_line_of_text_that_pprof_shows,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(health_and_metrics_follow_the_collector, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(
			requests_past_the_limit_are_refused_and_the_waiting_hear_of_a_stop, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(
			a_flood_of_connections_displaces_only_its_own_oldest, set_up, tear_down),
		cmocka_unit_test_setup_teardown(replies_that_nobody_fetches_do_not_pile_up, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(clients_that_never_read_give_way_to_one_that_does,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_url_of_any_size_is_answered, set_up, tear_down),
	};

	return cmocka_run_group_tests_name("server", tests, NULL, NULL);
}
