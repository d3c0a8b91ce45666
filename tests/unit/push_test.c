/* The sender, with a real history and a real server, and with time that is made up. */
#include <errno.h>
#include <glib.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <unistd.h>

#include "pyroscope.pb-c.h"
#include "sample_history.h"
#include "server/history/history.h"
#include "server/push/batch.h"
#include "server/push/credentials.h"
#include "server/push/outbox.h"
#include "server/push/sender.h"
#include "server/push/step.h"
#include "server/query/pprof_unpack.h"
#include "unit.h"

#define STEP_NS (10 * NS_PER_S)

enum {
	MAX_WINDOWS = 1000,
	MAX_SERVICES = 40,
};

static struct {
	struct MHD_Daemon *server;
	char *url;
	struct schedule *schedule;
	struct history *history;
	struct courier *courier;
	struct sender *sender;
	uint64_t start_ns, elapsed_ns, due_ns;
	unsigned window_count, service_count;
	size_t ballast_bytes; /* of each series, as a name that does not compress */

	/* The server's. Each window has a function that is named by its number, and services are
	 * named by theirs. */
	unsigned status;
	/* As Pyroscope does, it stores or refuses each series, and answers as for the first
	 * refused. */
	unsigned (*judge_series)(unsigned window, unsigned service);
	unsigned allowance; /* for judge_series */
	const char *header, *header_value, *reply;
	unsigned latency_ms;
	struct buffer body;
	unsigned request_count, deliveries[MAX_WINDOWS + 1][MAX_SERVICES], latest_window;
} lab;

typedef void pprof_fn(const Pprof__Profile *profile, const char *service, void *context);

static void each_pprof(const struct buffer *body, pprof_fn *visit, void *context)
{
	Pyroscope__Request *request =
		pyroscope__request__unpack(NULL, body->size, (uint8_t *)body->data);

	for (size_t i = 0; i < request->n_series; i++) {
		const ProtobufCBinaryData *pprof = &request->series[i]->payloads[0]->pprof;
		auto_buffer problem = { 0 };
		Pprof__Profile *profile;

		assert_int_equal(pprof_unpack(pprof->data, pprof->len, &profile, &problem), 0);
		visit(profile, request->series[i]->labels[2]->value, context);
		pprof__profile__free_unpacked(profile, NULL);
	}
	pyroscope__request__free_unpacked(request, NULL);
}

static void note_windows(const Pprof__Profile *profile, const char *service_name, void *context)
{
	unsigned *status = context, own_status = lab.status;
	unsigned service = strtoul(service_name, NULL, 10);

	for (size_t i = 0; i < profile->n_functions; i++) {
		const char *name = profile->strings[profile->functions[i]->name_index];

		lab.latest_window = strtoul(name, NULL, 10);
		if (!i && own_status == 200 && lab.judge_series)
			own_status = lab.judge_series(lab.latest_window, service);
		lab.deliveries[lab.latest_window][service] += own_status == 200;
	}
	if (*status == 200)
		*status = own_status;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
			      const char *method, const char *version, const char *data,
			      size_t *size, void **request)
{
	unsigned status = lab.status;

	(void)context, (void)method, (void)version;
	if (!*request || *size) {
		*request = &lab;
		buffer_append(&lab.body, data ?: "", *size);
		*size = 0;
		return MHD_YES;
	}
	if (strcmp(url, protocol_pyroscope.path) == 0)
		each_pprof(&lab.body, note_windows, &status);
	buffer_clear(&lab.body);
	lab.request_count++;
	usleep(lab.latency_ms * 1000);

	struct MHD_Response *response = MHD_create_response_from_buffer(
		strlen(lab.reply), (char *)lab.reply, MHD_RESPMEM_PERSISTENT);

	if (lab.header)
		MHD_add_response_header(response, lab.header, lab.header_value);
	MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return MHD_YES;
}

static int set_up(void **state)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };

	rig_set_up(state);
	memset(&lab, 0, sizeof(lab));
	lab.service_count = 1;
	lab.status = 200;
	lab.reply = "";
	lab.server = MHD_start_daemon(MHD_USE_INTERNAL_POLLING_THREAD, 0, NULL, NULL, answer, NULL,
				      MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_END);
	lab.url = xasprintf("http://127.0.0.1:%u",
			    MHD_get_daemon_info(lab.server, MHD_DAEMON_INFO_BIND_PORT)->port);
	assert_int_equal(schedule_new(&lab.schedule), 0);
	assert_int_equal(history_new(schedule_as_booker(lab.schedule), 4 << 20, &lab.history), 0);
	lab.start_ns = clock_now_ns();
	srandom(8);
	g_random_set_seed(8);
	return history_open_store(lab.history, rig.directory, 24 * HOUR_NS, 64 << 20);
}

static int tear_down(void **state)
{
	g_autoptr(GDir) directory = g_dir_open(rig.directory, 0, NULL);

	sender_free(lab.sender);
	courier_free(lab.courier);
	history_free(lab.history);
	schedule_free(lab.schedule);
	MHD_stop_daemon(lab.server);
	free(lab.url);
	for (const char *name; (name = g_dir_read_name(directory));) {
		auto_free char *path = xasprintf("%s/%s", rig.directory, name);

		unlink(path);
	}
	return rig_tear_down(state);
}

static void aim(const struct protocol *protocol, uint64_t max_age_ns)
{
	assert_int_equal(courier_new(protocol, &(struct push_address){ .url = lab.url },
				     60 * NS_PER_S, &lab.courier),
			 0);

	uint64_t start_ns = lab.elapsed_ns ? history_steady_ns() + lab.elapsed_ns
					   : history_last_slot(lab.history, 0, false).to_ns;

	lab.sender = sender_new(&(struct sender_options){ protocol, lab.courier, lab.history,
							  rig.directory, start_ns,
							  .max_age_ns = max_age_ns });
}

static void restart(uint64_t max_age_ns)
{
	sender_flush(lab.sender, history_steady_ns() + lab.elapsed_ns);
	sender_free(lab.sender);
	courier_free(lab.courier);
	aim(&protocol_pyroscope, max_age_ns);
}

static void publish(struct profile *window, uint64_t duration_ns)
{
	uint64_t from_ns = lab.start_ns + lab.elapsed_ns;

	*profile_range(window) = (struct profile_range){ RIG_START_UNIX_NS + lab.elapsed_ns,
							 duration_ns, .period_ns = 1000 };
	history_publish(lab.history, window, from_ns, from_ns + duration_ns);
	history_update(lab.history);
	lab.elapsed_ns += duration_ns;
}

static void cut(uint64_t duration_ns)
{
	struct profile *window = profile_new();
	auto_buffer name = { 0 };

	buffer_printf(&name, "%u_", ++lab.window_count);
	while (name.size < 2 * lab.ballast_bytes)
		buffer_printf(&name, "%07lx", random());
	for (unsigned service = 0; service < lab.service_count; service++) {
		auto_free char *labels = xasprintf("state=running service_name=%u", service);

		sample_add(window, name.data, labels, 1000);
	}
	publish(window, duration_ns);
}

static void add_distinct_samples(struct profile *profile, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		auto_free char *stack = xasprintf("a%zu b%zu", i / 100, i % 100);

		sample_add(profile, stack, "state=running service_name=shop", 1000);
	}
}

static uint64_t work(void)
{
	return sender_work(lab.sender, history_steady_ns() + lab.elapsed_ns);
}

/* Closes a window, and lets the sender do what it would have done meanwhile. */
static void live(uint64_t duration_ns)
{
	for (cut(duration_ns); lab.due_ns <= lab.elapsed_ns;)
		lab.due_ns += work();
}

static struct push_stats stats(void)
{
	struct push_stats stats;

	sender_get_stats(lab.sender, &stats);
	return stats;
}

static void catch_up(void)
{
	lab.status = 200;
	for (int i = 0; i < MAX_WINDOWS * MAX_SERVICES && (work(), stats().backlog_ns); i++)
		;
	assert_int_equal(stats().backlog_ns, 0);
}

/* For the windows up to @last_window, and the services from @first_service on. */
static void assert_delivered_once(unsigned last_window, unsigned first_service)
{
	for (unsigned window = 1; window <= last_window; window++)
		for (unsigned service = first_service; service < lab.service_count; service++)
			assert_int_equal(lab.deliveries[window][service], 1);
}

static void each_window_arrives_once_through_outages_and_polling(void **state)
{
	(void)state;
	aim(&protocol_pyroscope, 24 * HOUR_NS);
	while (lab.window_count < 300) {
		bool is_polled = random_below(3) == 0;

		lab.status = random_below(2) ? 200 : 503;
		for (uint64_t left = 1 + random_below(14); left; left--)
			live(is_polled ? (300 + random_below(2000)) * NS_PER_MS : STEP_NS);
	}
	cut(STEP_NS);
	catch_up();
	assert_delivered_once(lab.window_count, 0);
	assert_int_equal(stats().delivered_ns, lab.elapsed_ns);
	assert_true(stats().retries > 20);
}

static void fresh_windows_go_first_and_old_ones_are_skipped(void **state)
{
	(void)state;
	aim(&protocol_pyroscope, 600 * NS_PER_S);
	lab.status = 503;
	for (int i = 0; i < 100; i++)
		live(STEP_NS);
	lab.status = 200;
	work();
	assert_int_equal(lab.latest_window, 100);
	work();

	unsigned oldest = lab.latest_window;

	/* Ten minutes less a margin of one. */
	assert_in_range(oldest, 47, 50);
	catch_up();
	assert_int_equal(stats().skipped_ns, (oldest - 1) * STEP_NS);
	assert_int_equal(stats().delivered_ns + stats().skipped_ns, lab.elapsed_ns);
}

static void windows_that_cannot_be_read_for_now_stay_owed(void **state)
{
	struct history_stats past;
	struct rlimit usual;

	(void)state;
	aim(&protocol_pyroscope, 24 * HOUR_NS);
	cut(STEP_NS);
	history_get_stats(lab.history, &past);

	uint64_t window_bytes = past.recent_bytes;

	for (int i = 0; i < 20; i++)
		cut(STEP_NS);
	/* Memory lets go of windows only once they are stored. */
	do {
		usleep(1000);
		history_update(lab.history);
		history_get_stats(lab.history, &past);
	} while (past.recent_bytes > 5 * window_bytes);
	work();
	getrlimit(RLIMIT_NOFILE, &usual);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, usual.rlim_max });
	work();
	setrlimit(RLIMIT_NOFILE, &usual);
	catch_up();
	assert_delivered_once(lab.window_count, 0);
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): ASan's own */
size_t __sanitizer_get_current_allocated_bytes(void);

static void an_outage_leaves_the_sender_holding_one_step(void **state)
{
	static const unsigned statuses[] = { 429, 500, 400, 503 };

	(void)state;
	aim(&protocol_pyroscope, 24 * HOUR_NS);
	for (int i = 0; i < 200; i++) {
		lab.status = statuses[i / 50];
		live(STEP_NS);
	}
	assert_true(stats().backlog_ns > 30 * STEP_NS);
	history_close_store(lab.history);

	size_t with_sender_bytes = __sanitizer_get_current_allocated_bytes();

	sender_free(take_ptr(lab.sender));
	assert_in_range(with_sender_bytes - __sanitizer_get_current_allocated_bytes(), 1, 4096);
}

static void waits_double_with_jitter_up_to_a_limit(void **state)
{
	unsigned early_count = 0;

	(void)state;
	aim(&protocol_pyroscope, HOUR_NS);
	cut(STEP_NS);
	lab.status = 429;
	for (int i = 0; i < 30; i++) {
		uint64_t wait_ns = work(), full_ns = MIN(500 * NS_PER_MS << i, 300 * NS_PER_S);

		assert_in_range(wait_ns, full_ns / 2, full_ns);
		early_count += wait_ns < full_ns / 4 * 3;
	}
	assert_in_range(early_count, 5, 25);
	lab.header = "Retry-After";
	lab.header_value = "1000";
	assert_in_range(work(), 1000 * NS_PER_S, 1300 * NS_PER_S);
	lab.header_value = "Fri, 31 Dec 2100 23:59:59 GMT";
	assert_in_range(work(), HOUR_NS, HOUR_NS + 300 * NS_PER_S);
}

static void check_statuses(const struct protocol *protocol, const char *retried)
{
	static const unsigned statuses[] = {
		307, 400, 401, 404, 408, 413, 429, 500, 502, 503, 504
	};

	aim(protocol, HOUR_NS);
	lab.header = "Location";
	lab.header_value = "/elsewhere";
	for (size_t i = 0; i < COUNT_OF(statuses); i++) {
		auto_free char *name = xasprintf("%u", statuses[i]);
		bool is_retried = strstr(retried, name);
		struct push_stats before = stats();

		cut(STEP_NS);
		lab.status = statuses[i];
		lab.request_count = 0;
		work();
		assert_true(stats().is_failing);
		catch_up();
		assert_int_equal(lab.request_count, 1 + is_retried);
		assert_int_equal(stats().dropped_ns - before.dropped_ns, is_retried ? 0 : STEP_NS);
	}
}

static void pyroscope_retries_timeouts_limits_and_server_errors(void **state)
{
	(void)state;
	check_statuses(&protocol_pyroscope, "408 429 500 502 503 504");
}

static void otlp_retries_five_statuses_and_no_partial_success(void **state)
{
	(void)state;
	check_statuses(&protocol_otlp, "429 500 502 503 504");

	uint64_t rejected = stats().rejected;

	lab.request_count = 0;
	for (int has_rejected = 0; has_rejected < 2; has_rejected++) {
		lab.reply = has_rejected ? "\x0a\x06\x08\x02\x12\x02no" : "\x0a\x04\x12\x02hm";
		cut(STEP_NS);
		catch_up();
		assert_int_equal(lab.request_count, 1 + has_rejected);
		assert_int_equal(stats().rejected, rejected + has_rejected);
	}
}

static void answers_that_say_another_try_is_in_vain_get_none(void **state)
{
	static const struct {
		unsigned status;
		bool is_loss;
		const char *reply;
	} cases[] = {
		{ 429, true, "Maximum active series limit exceeded (5000/5000), reduce the" },
		{ 500, true, "\x08\x0d\x12\x15Permanent error: full" },
		{ 500, true, "rpc error: desc = failed to convert otel profile: index 1" },
		{ 503, false, "\x08\x0e\x12Uexpected sampling type of  [[" },
	};

	(void)state;
	aim(&protocol_otlp, HOUR_NS);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		uint64_t dropped_ns = stats().dropped_ns;

		lab.status = cases[i].status;
		lab.reply = cases[i].reply;
		cut(STEP_NS);
		work();
		catch_up();
		assert_int_equal(lab.request_count, i + 1);
		assert_int_equal(stats().dropped_ns - dropped_ns, cases[i].is_loss ? STEP_NS : 0);
	}
}

static unsigned limit_the_rate(unsigned window, unsigned service)
{
	(void)window, (void)service;
	if (!lab.allowance)
		return 429;
	lab.allowance--;
	return 200;
}

static void each_series_is_stored_once_through_rate_limits_outages_and_restarts(void **state)
{
	(void)state;
	aim(&protocol_pyroscope, 24 * HOUR_NS);
	lab.service_count = 5;
	lab.judge_series = limit_the_rate;
	while (lab.window_count < 120) {
		lab.status = random_below(4) ? 200 : 500;
		for (uint64_t left = 1 + random_below(6); left; left--) {
			lab.allowance = random_below(9);
			live(STEP_NS);
		}
		if (random_below(2))
			restart(24 * HOUR_NS);
	}
	lab.judge_series = NULL;
	lab.status = 200;
	for (int i = 0; i < 40; i++)
		live(STEP_NS);
	catch_up();
	assert_delivered_once(lab.window_count, 0);
}

static void a_crash_loses_nothing_and_counts_nothing_twice(void **state)
{
	(void)state;
	aim(&protocol_pyroscope, HOUR_NS);
	lab.service_count = 5;
	lab.judge_series = limit_the_rate;
	lab.allowance = 2;
	live(STEP_NS);
	restart(HOUR_NS);
	lab.allowance = 2;
	live(STEP_NS);
	sender_free(take_ptr(lab.sender));
	courier_free(lab.courier);
	aim(&protocol_pyroscope, HOUR_NS);
	lab.judge_series = NULL;
	catch_up();

	for (unsigned service = 0; service < lab.service_count; service++)
		assert_int_equal(lab.deliveries[1][service], 1);
}

static void a_long_outage_of_the_storage_drops_nothing(void **state)
{
	(void)state;
	aim(&protocol_otlp, HOUR_NS);
	lab.service_count = 3;
	lab.status = 500;
	for (int i = 0; i < 150; i++)
		live(STEP_NS);
	catch_up();
	assert_int_equal(stats().delivered_ns, lab.elapsed_ns);
}

static unsigned fail_the_first_windows(unsigned window, unsigned service)
{
	(void)service;
	return window <= lab.allowance ? 500 : 200;
}

static void windows_that_always_fail_do_not_block_the_rest(void **state)
{
	(void)state;
	aim(&protocol_pyroscope, 600 * NS_PER_S);
	lab.judge_series = fail_the_first_windows;
	lab.allowance = 3;
	for (int i = 0; i < 10; i++)
		cut(STEP_NS);
	lab.due_ns = lab.elapsed_ns;
	for (int i = 0; i < 10; i++)
		live(STEP_NS);
	for (unsigned window = 4; window <= 18; window++)
		assert_int_equal(lab.deliveries[window][0], 1);
	for (int i = 0; i < 50; i++)
		live(STEP_NS);
	catch_up();
	assert_int_equal(stats().skipped_ns, 3 * STEP_NS);
	assert_int_equal(stats().delivered_ns, lab.elapsed_ns - 3 * STEP_NS);
	assert_in_range(lab.request_count, 70, 2 * 70);
}

static unsigned fail_the_first_services(unsigned window, unsigned service)
{
	(void)window;
	return service < lab.allowance ? 429 : 200;
}

static void services_that_always_fail_do_not_block_the_rest_and_may_yet_arrive(void **state)
{
	(void)state;
	aim(&protocol_pyroscope, HOUR_NS);
	lab.service_count = 8;
	lab.judge_series = fail_the_first_services;
	lab.allowance = 5;
	for (int i = 0; i < 40; i++)
		live(STEP_NS);
	assert_delivered_once(37, 5);
	lab.allowance = 0;
	for (int i = 0; i < 8; i++)
		live(STEP_NS);
	catch_up();
	assert_delivered_once(lab.window_count, 0);
}

static void what_is_held_is_bounded_and_costs_no_other_service(void **state)
{
	(void)state;
	aim(&protocol_pyroscope, HOUR_NS);
	lab.service_count = 2;
	lab.ballast_bytes = 200 << 10;
	lab.judge_series = fail_the_first_services;
	lab.allowance = 1;
	for (int i = 0; i < 25; i++)
		live(STEP_NS);
	history_close_store(lab.history);

	size_t with_sender_bytes = __sanitizer_get_current_allocated_bytes();

	assert_true(stats().dropped_ns > 0);
	sender_free(take_ptr(lab.sender));
	assert_in_range(with_sender_bytes - __sanitizer_get_current_allocated_bytes(), 1, 5 << 20);
	for (unsigned window = 1; window <= 15; window++)
		assert_int_equal(lab.deliveries[window][1], 1);
}

static void a_slow_server_gets_requests_side_by_side(void **state)
{
	(void)state;
	aim(&protocol_pyroscope, HOUR_NS);
	lab.service_count = MAX_SERVICES;
	lab.latency_ms = 200;
	cut(STEP_NS);
	work();
	assert_int_equal(lab.request_count, 1);
	lab.latency_ms = 0;
	work();
	/* At least as many as take 2 s for all. */
	assert_in_range(lab.request_count - 1, 4, COURIER_MAX_REQUESTS);
	catch_up();
	assert_delivered_once(1, 0);
}

static void a_step_whose_rest_is_never_taken_is_skipped_in_the_end(void **state)
{
	struct profile *window = profile_new();

	(void)state;
	aim(&protocol_otlp, 600 * NS_PER_S);
	add_distinct_samples(window, protocol_otlp.max_samples + 1);
	publish(window, STEP_NS);
	work();
	assert_true(stats().sent_bytes && stats().backlog_ns >= STEP_NS);
	lab.status = 429;
	for (int i = 0; i < 70; i++)
		live(STEP_NS);
	assert_true(stats().skipped_ns >= 10 * STEP_NS);
	catch_up();
	assert_int_equal(stats().delivered_ns + stats().skipped_ns, lab.elapsed_ns);
}

/* Even if each passes through ten files: Pyroscope adds 30 bytes for each, and 40 for labels. */
static void otlp_leaves_room_for_what_pyroscope_adds_to_each_sample(void **state)
{
	scoped(profile) *profile = profile_new();
	push_batch batch = { 0 };
	size_t count = 9000;

	(void)state;
	add_distinct_samples(profile, count);
	assert_int_equal(batch_fill(&batch, &protocol_otlp, profile, "here"), 0);
	assert_true(BATCH_MAX_REQUEST_BYTES + count / batch.count * 340 < 2 << 20);
	batch_clear(&batch);
}

struct tally {
	int64_t weight;
	size_t request_bytes, request_samples;
	GHashTable *series_times;
};

static void tally_pprof(const Pprof__Profile *profile, const char *service, void *context)
{
	struct tally *tally = context;

	tally->request_bytes += pprof__profile__get_packed_size(profile);
	tally->request_samples += profile->n_samples;
	for (size_t i = 0; i < profile->n_samples; i++)
		tally->weight += profile->samples[i]->values[1];
	assert_true(g_hash_table_add(tally->series_times,
				     xasprintf("%s %s %lld", service,
					       profile->strings[profile->default_sample_type_index],
					       (long long)profile->start_unix_ns)));
}

static void large_profiles_are_split_and_keep_their_weight(void **state)
{
	g_autoptr(GHashTable) times = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
	struct tally tally = { .series_times = times };
	scoped(profile) *profile = profile_new();
	push_batch batch = { 0 };

	(void)state;
	for (int i = 0; i < 20000; i++) {
		auto_free char *stack = xasprintf("main %0*d",
						  i == 7     ? 3 << 20
						  : i < 3000 ? 1000
							     : 1,
						  i);

		sample_add(profile, stack,
			   i < 3000 ? "state=running service_name=long"
				    : "state=blocked service_name=many",
			   1 + i);
	}
	assert_int_equal(batch_fill(&batch, &protocol_pyroscope, profile, "here"), 0);
	array_foreach(request, &batch) {
		tally.request_bytes = tally.request_samples = 0;
		each_pprof(&request->body, tally_pprof, &tally);
		assert_in_range(tally.request_bytes, 1, BATCH_MAX_REQUEST_BYTES);
		assert_in_range(tally.request_samples, 1, 16000);
	}
	assert_int_equal(tally.weight, sample_weight(profile, 0, NULL));
	assert_in_range(batch.count, 5, 30);
	batch_clear(&batch);
}

static char *write_file(const char *text)
{
	char *path = xasprintf("%s/file", rig.directory);

	assert_true(g_file_set_contents(path, text, -1, NULL));
	return path;
}

static void the_cursor_survives_a_restart_and_damage_is_noticed(void **state)
{
	static const char *const damaged[] = { "", "dwell push cursor 1\n",
					       "dwell push cursor 1\n12",
					       "dwell push cursor 1\n5\n4\n6\n" };
	auto_free char *path = write_file("");
	struct outbox saved = { .end_ns = 1100 }, loaded = { 0 };

	(void)state;
	outbox_extend(&saved, 1200);
	outbox_remove(&saved, (struct outbox_span){ 1130, 1150 });
	assert_int_equal(outbox_save(&saved, path, 1000), 0);
	/* With time gone by, and with the clock set back by 20. */
	for (uint64_t now_ns = 5300; now_ns > 5100; now_ns -= 120) {
		assert_int_equal(outbox_load(&loaded, path, 5000, now_ns), 0);
		assert_int_equal(loaded.end_ns, MIN(5200, now_ns));
		assert_int_equal(loaded.owed.items[1].from_ns, loaded.end_ns - 50);
		assert_int_equal(outbox_owed_ns(&loaded), 80);
		outbox_clear(&loaded);
	}
	for (size_t i = 0; i < COUNT_OF(damaged); i++) {
		free(write_file(damaged[i]));
		assert_int_equal(outbox_load(&loaded, path, 0, 100), -EBADMSG);
	}
	outbox_clear(&saved);
}

static void unsent_requests_are_read_once_and_any_damage_is_survived(void **state)
{
	auto_free char *path = write_file("");
	scoped(profile) *profile = profile_new();
	step_list saved = { 0 }, loaded = { 0 };
	struct step *step = array_extend(&saved, 1);
	auto_buffer bytes = { 0 };

	(void)state;
	*step = (struct step){ { 1100, 1200 }, 90, .has_loss = true };
	add_distinct_samples(profile, 3);
	assert_int_equal(batch_fill(&step->requests, &protocol_otlp, profile, "here"), 0);
	assert_int_equal(steps_save(&saved, path, 1000), 0);
	assert_int_equal(buffer_read_file(&bytes, path, 1 << 20), 0);
	assert_int_equal(steps_take(&loaded, path, 5000), 0);
	assert_true(loaded.items->span.from_ns == 5100 && loaded.items->has_loss);
	assert_memory_equal(loaded.items->requests.items->body.data,
			    step->requests.items->body.data, step->requests.items->body.size);
	steps_clear(&loaded);
	assert_int_equal(steps_take(&loaded, path, 5000), -ENOENT);

	for (size_t size = 0; size < bytes.size; size++) {
		auto_free char *damaged = xmemdup(bytes.data, bytes.size);

		assert_true(g_file_set_contents_full(path, damaged, (gssize)size, 0, 0600, NULL));
		if (steps_take(&loaded, path, 0) == 0)
			assert_int_equal(loaded.count, 0);
		damaged[size] = (char)random();
		assert_true(
			g_file_set_contents_full(path, damaged, (gssize)bytes.size, 0, 0600, NULL));
		steps_take(&loaded, path, 0);
		steps_clear(&loaded);
	}
	steps_clear(&saved);
}

static void credentials_are_read_as_people_save_them_and_never_repeated(void **state)
{
	static const char *const cases[][2] = {
		{ "s3cret", "Authorization: Bearer s3cret" },
		{ "\xef\xbb\xbf Bearer s3cret \r\n\r\n", "Authorization: Bearer s3cret" },
		{ "me:s3cret\n", "Authorization: Basic bWU6czNjcmV0" },
		{ "Api-Key: s3cret\r\nTeam: a\r\n", "Api-Key: s3cret" },
		{ "bearer\u00A0s3cret\r", "Authorization: bearer s3cret" },
		{ "Authorization:Bearer s3cret", "Authorization:Bearer s3cret" },
		{ "Authorization=Bearer s3cret", NULL },
		{ "s3cret\033", NULL },
		{ "s3cret\nmore\n", NULL },
		{ " \n", NULL },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_free char *path = write_file(cases[i][0]);
		struct credentials credentials = { 0 };
		auto_buffer said = { 0 };

		assert_int_equal(credentials_read(&credentials, path, NULL, &said),
				 cases[i][1] ? 0 : -EINVAL);
		if (cases[i][1]) {
			assert_string_equal(credentials.headers[0], cases[i][1]);
			buffer_printf(&said, "s3cret is wrong in %s", cases[i][1]);
			credentials_hide(&credentials, &said);
		}
		assert_false(strstr(said.data, "s3cret") || strstr(said.data, "bWU6"));
		credentials_clear(&credentials);
	}
}

#define LAB_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		LAB_TEST(each_window_arrives_once_through_outages_and_polling),
		LAB_TEST(fresh_windows_go_first_and_old_ones_are_skipped),
		LAB_TEST(windows_that_cannot_be_read_for_now_stay_owed),
		LAB_TEST(an_outage_leaves_the_sender_holding_one_step),
		LAB_TEST(waits_double_with_jitter_up_to_a_limit),
		LAB_TEST(pyroscope_retries_timeouts_limits_and_server_errors),
		LAB_TEST(otlp_retries_five_statuses_and_no_partial_success),
		LAB_TEST(answers_that_say_another_try_is_in_vain_get_none),
		LAB_TEST(each_series_is_stored_once_through_rate_limits_outages_and_restarts),
		LAB_TEST(a_crash_loses_nothing_and_counts_nothing_twice),
		LAB_TEST(a_long_outage_of_the_storage_drops_nothing),
		LAB_TEST(windows_that_always_fail_do_not_block_the_rest),
		LAB_TEST(services_that_always_fail_do_not_block_the_rest_and_may_yet_arrive),
		LAB_TEST(what_is_held_is_bounded_and_costs_no_other_service),
		LAB_TEST(a_slow_server_gets_requests_side_by_side),
		LAB_TEST(a_step_whose_rest_is_never_taken_is_skipped_in_the_end),
		cmocka_unit_test(otlp_leaves_room_for_what_pyroscope_adds_to_each_sample),
		cmocka_unit_test(large_profiles_are_split_and_keep_their_weight),
		LAB_TEST(unsent_requests_are_read_once_and_any_damage_is_survived),
		LAB_TEST(the_cursor_survives_a_restart_and_damage_is_noticed),
		LAB_TEST(credentials_are_read_as_people_save_them_and_never_repeated),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
