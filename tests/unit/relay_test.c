#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "helper/message.h"
#include "relay_fixture.h"
#include "unit.h"

static struct relay_rig rig;
static uint64_t cut_ns;

static int set_up(void **state)
{
	(void)state;
	alarm(120);
	relay_rig_init(&rig, 256 << 10);
	cut_ns = relay_get_stored_ns(rig.relay);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	relay_rig_clear(&rig);
	return 0;
}

static int tell(enum link_request_type type, uint64_t number, const char *name)
{
	struct cursor tail = { .at = (const uint8_t *)name, .left = name ? strlen(name) + 1 : 0 };
	auto_buffer bytes = { 0 };

	relay_rig_frame(&(struct link_request){ type, number, tail }, &bytes);
	assert_int_equal(write(rig.calls_fd, bytes.data, bytes.size), bytes.size);
	return relay_rig_work(&rig);
}

static int64_t ask(enum link_request_type type, uint64_t number, const char *name)
{
	auto_message reply = { 0 };

	assert_int_equal(tell(type, number, name), 0);
	assert_int_equal(message_receive(rig.calls_fd, &reply, sizeof(int64_t), 0, NULL), 0);
	return *(const int64_t *)reply.body.data;
}

/* It lasts a second, and each of its stacks weighs 1. */
static void close_window(int stack_count)
{
	struct profile *window = profile_new();
	struct label_set labels = { .values[LABEL_STATE] =
					    profile_intern_string(window, LABEL_STATE_RUNNING) };

	for (int i = 0; i < stack_count; i++) {
		auto_free char *name = xasprintf("function_%lu_%d", cut_ns, i);
		uint32_t frame = profile_intern_gap(window, name);

		profile_add(window, profile_intern_stack(window, &frame, 1), &labels, 1, 1);
	}
	*profile_range(window) =
		(struct profile_range){ .start_unix_ns = cut_ns, .duration_ns = NS_PER_S };
	relay_publish(rig.relay, window, cut_ns, cut_ns + NS_PER_S);
	cut_ns += NS_PER_S;
	assert_int_equal(relay_rig_work(&rig), 0);
}

static int let_relay_work(struct message_waiter *waiter, short events)
{
	(void)waiter;
	(void)events;
	return relay_rig_work(&rig);
}

/* Returns one without a window if there is none. */
static struct link_event receive_event(void)
{
	auto_message message = { 0 };
	int waiting_bytes = 0;

	assert_int_equal(relay_rig_work(&rig), 0);
	ioctl(rig.events_fd, FIONREAD, &waiting_bytes);
	if (!waiting_bytes)
		return (struct link_event){ 0 };
	assert_int_equal(message_receive(rig.events_fd, &message, SIZE_MAX, 0,
					 &(struct message_waiter){ let_relay_work }),
			 0);
	return link_unpack_event(cursor_of_buffer(&message.body));
}

static int64_t weight_of(const struct profile *profile)
{
	size_t count;
	const struct profile_sample *samples = profile_get_samples(profile, &count);
	int64_t weight = 0;

	for (size_t i = 0; i < count; i++)
		weight += samples[i].weight;
	return weight;
}

struct store_model {
	uint64_t end_ns;
	int64_t weight;
	size_t size_bytes;
};

static bool store_next_window(struct store_model *store)
{
	struct link_event event = receive_event();
	scoped(profile) *window = event.window;

	if (!window)
		return false;
	assert_int_equal(event.from_ns, store->end_ns);
	store->end_ns = event.to_ns;
	store->weight += weight_of(window);
	store->size_bytes += profile_size_bytes(window);
	return true;
}

static void each_window_is_stored_once_whenever_servers_die(void **state)
{
	struct store_model store = { .end_ns = cut_ns };
	int64_t weight = 0;

	(void)state;
	srandom(16);
	ask(LINK_RESUME, store.end_ns, NULL);
	for (int step = 0; step < 600; step++) {
		int choice = (int)random_below(10), stack_count = (int)random_below(300);
		bool dies = choice >= 8;

		if (choice < 5) {
			close_window(stack_count);
			weight += stack_count;
		} else if (choice < 9 && store_next_window(&store) && !dies) {
			assert_int_equal(tell(LINK_STORED, store.end_ns, NULL), 0);
		}
		if (dies) {
			relay_rig_replace_server(&rig);
			ask(LINK_RESUME, store.end_ns, NULL);
		}
	}
	while (store_next_window(&store))
		continue;
	assert_int_equal(store.end_ns, cut_ns);
	assert_int_equal(store.weight, weight);
}

static void a_server_that_reads_nothing_costs_detail_but_no_weight(void **state)
{
	struct store_model store = { .end_ns = cut_ns };

	(void)state;
	ask(LINK_RESUME, store.end_ns, NULL);
	for (int i = 0; i < 200; i++)
		close_window(300);
	relay_rig_replace_server(&rig);
	assert_int_equal(ask(LINK_RESUME, store.end_ns, NULL), cut_ns);
	while (store_next_window(&store))
		continue;
	assert_int_equal(store.weight, 200 * 300);
	assert_in_range(store.size_bytes, 1, 1 << 20);
}

static void a_window_that_has_crossed_can_be_added_to(void **state)
{
	(void)state;
	ask(LINK_RESUME, 0, NULL);
	close_window(10);

	scoped(profile) *window = receive_event().window;
	size_t count;
	struct profile_sample first = *profile_get_samples(window, &count);

	assert_int_equal(profile_intern_string(window, LABEL_STATE_RUNNING), 1);
	profile_add_sample(window, &first);
	assert_int_equal(profile_get_samples(window, &count)->weight, 2);
	assert_int_equal(count, 10);
}

static void a_server_cannot_disown_windows_that_are_yet_to_come(void **state)
{
	struct store_model store = { .end_ns = cut_ns };

	(void)state;
	ask(LINK_RESUME, UINT64_MAX, NULL);
	assert_int_equal(tell(LINK_STORED, UINT64_MAX, NULL), 0);
	close_window(3);
	assert_true(store_next_window(&store));
}

static void a_heartbeat_is_no_advance_while_a_window_is_not_taken_in(void **state)
{
	(void)state;
	ask(LINK_RESUME, 0, NULL);
	close_window(1);
	for (int i = 0; i < 3; i++)
		tell(LINK_ALIVE, 0, NULL);
	assert_int_equal(relay_get_signs(rig.relay).heartbeats, 3);
	assert_int_equal(relay_get_signs(rig.relay).advances, 1);
	tell(LINK_ALIVE, cut_ns, NULL);
	assert_int_equal(relay_get_signs(rig.relay).advances, 2);
}

static void the_collector_itself_refuses_probes_that_are_not_allowed(void **state)
{
	(void)state;
	assert_int_equal(ask(LINK_START_CALLS, NS_PER_S, "libc:malloc"), -EPERM);
	relay_allow_probes(rig.relay, &rig.probing);
	assert_int_equal(ask(LINK_START_CALLS, NS_PER_S, "libc:malloc"), 1);
	assert_int_equal(tell(LINK_START_CALLS, NS_PER_S, ""), -EPROTO);
	assert_int_equal(rig.started_captures, 1);
}

static void cuts_and_captures_end_with_their_server(void **state)
{
	uint64_t idle_ns = schedule_next_ns(rig.schedule);

	(void)state;
	relay_allow_probes(rig.relay, &rig.probing);
	ask(LINK_START_EVENTS, NS_PER_S, "page-faults");
	ask(LINK_BOOK, idle_ns - NS_PER_S, NULL);
	assert_int_equal(schedule_next_ns(rig.schedule), idle_ns - NS_PER_S);
	relay_rig_replace_server(&rig);
	assert_int_equal(schedule_next_ns(rig.schedule), idle_ns);
	assert_int_equal(rig.abandoned_captures, 1);
}

static void a_server_cancels_no_cut_but_its_own_and_books_no_end_of_them(void **state)
{
	uint64_t own_ns = schedule_book(rig.schedule, cut_ns + 9 * NS_PER_S);

	(void)state;
	assert_int_equal(tell(LINK_CANCEL, own_ns, NULL), 0);
	assert_int_equal(schedule_next_ns(rig.schedule), own_ns);
	for (int i = 0; i < 2048; i++)
		ask(LINK_BOOK, cut_ns + 3600 * NS_PER_S, NULL);
	assert_int_equal(tell(LINK_BOOK, cut_ns + 3600 * NS_PER_S, NULL), -EPROTO);
	relay_rig_replace_server(&rig);
	assert_int_equal(tell(LINK_BOOK, UINT64_MAX, NULL), -EPROTO);
}

static void replies_that_nobody_reads_hold_up_nothing(void **state)
{
	(void)state;
	ask(LINK_RESUME, 0, NULL);
	for (int i = 0; i < 50; i++)
		assert_int_equal(tell(LINK_GET_STATS, 0, NULL), 0);
	close_window(1);

	scoped(profile) *window = receive_event().window;

	assert_non_null(window);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_window_is_stored_once_whenever_servers_die),
		TEST(a_server_that_reads_nothing_costs_detail_but_no_weight),
		TEST(a_window_that_has_crossed_can_be_added_to),
		TEST(a_server_cannot_disown_windows_that_are_yet_to_come),
		TEST(a_heartbeat_is_no_advance_while_a_window_is_not_taken_in),
		TEST(the_collector_itself_refuses_probes_that_are_not_allowed),
		TEST(cuts_and_captures_end_with_their_server),
		TEST(a_server_cancels_no_cut_but_its_own_and_books_no_end_of_them),
		TEST(replies_that_nobody_reads_hold_up_nothing),
	};

	return cmocka_run_group_tests_name("relay", tests, NULL, NULL);
}
