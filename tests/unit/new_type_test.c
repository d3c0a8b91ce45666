/* A new type is a row. These tables are linked in place of those in type_table.c, and have a type
 * of which dwell's code knows nothing. */
#include <netinet/in.h>
#include <zlib.h>

#include "profile/merge.h"
#include "query_fixture.h"
#include "sample_history.h"
#include "server/history/history.h"
#include "server/push/sender.h"
#include "server/query/saved.h"
#include "server/render/report.h"

#define WINDOW_NS (10 * NS_PER_S)

enum {
	SAMPLE_LEAK = SAMPLE_KINDS - 2,
	LEAKED_BYTES = 3 << 20,
	CPU_NS = 7000,
};

const struct sample_traits sample_traits[SAMPLE_KINDS] = {
	[SAMPLE_TIME] = { .is_thread_time = true, .has_own_stack = true },
	[SAMPLE_LENGTH] = { .is_length = true },
};

const struct profile_type profile_types[] = {
	{ "cpu", .states = LABEL_IS_RUNNING, .weight_name = "cpu", .unit = UNIT_NANOSECONDS },
	{
		.name = "leaks",
		.kind = (enum sample_kind)SAMPLE_LEAK,
		.states = LABEL_IS_RUNNING,
		.count_name = "leaked_objects",
		.weight_name = "leaked_space",
		.unit = UNIT_BYTES,
		.pyroscope_name = "memory",
		.otlp_name = "lost_space",
	},
	{ 0 },
};

/* Three kinds share one stack and one set of labels. */
static struct profile *make_window(uint64_t start_unix_ns)
{
	struct profile *window = profile_new();
	size_t count;

	sample_add(window, "main@/shop grow@/shop",
		   "state=running pid=7 tid=8 comm=shop service_name=shop", CPU_NS);

	struct profile_sample sample = *profile_get_samples(window, &count);
	struct label_set labels = *profile_get_labels(window, sample.labels);

	labels.kind = SAMPLE_LEAK;
	profile_add(window, sample.stack, &labels, 5, LEAKED_BYTES);
	labels.kind = SAMPLE_WAKER;
	profile_add(window, sample.stack, &labels, 1, 11);
	*profile_range(window) =
		(struct profile_range){ start_unix_ns, WINDOW_NS, .period_ns = 1000 };
	return window;
}

static struct profile *select_leaks(const struct selection *selection)
{
	scoped(profile) *window = make_window(RIG_START_UNIX_NS);
	struct profile *selected = profile_new();

	profile_merge(selected, window, selection);
	return selected;
}

static void a_query_selects_only_its_samples(void **state)
{
	auto_query query = query_fixture(NULL, "type=leaks&comm=shop");
	scoped(profile) *selected = select_leaks(&query.selection);

	(void)state;
	assert_int_equal(sample_weight(selected, LABEL_PID, NULL), LEAKED_BYTES);
}

static void the_store_keeps_it_apart_at_any_age(void **state)
{
	const int64_t count = 90;

	(void)state;
	/* Chapters of 20 windows, most of them summed. */
	rig.options.retention_ns = 160 * WINDOW_NS;
	rig_restart();
	for (int i = 0; i < count; i++) {
		assert_int_equal(rig_store(make_window(rig.unix_ns)), 0);
		rig_tidy();
	}
	rig_restart();
	for (int drops = 0; drops <= 1; drops++) {
		struct selection selection = { profile_type_find("leaks"), .drops_stacks = drops,
					       .dropped_labels = drops ? LABEL_ALL_BITS : 0 };
		scoped(profile) *leaks = rig_read(&selection);

		selection.type = profile_type_find("cpu");

		scoped(profile) *cpu = rig_read(&selection);

		assert_int_equal(sample_weight(leaks, LABEL_PID, NULL), count * LEAKED_BYTES);
		assert_int_equal(sample_weight(cpu, LABEL_PID, NULL), count * CPU_NS);
	}
}

static void assert_holds(const struct buffer *bytes, const char *text)
{
	if (!memmem(bytes->data, bytes->size, text, strlen(text)))
		fail_msg("\"%s\" is missing from: %.*s", text, (int)bytes->size, bytes->data);
}

static void each_format_writes_it_in_its_unit(void **state)
{
	const struct profile_type *type = profile_type_find("leaks");
	scoped(profile) *leaks = select_leaks(&(struct selection){ .type = type });

	(void)state;
	for (const struct format *format = format_table; format->name; format++) {
		auto_buffer out = { 0 };

		assert_int_equal(format->render(&(struct rendering){ leaks, .type = type }, &out),
				 0);
		if (format->is_binary)
			continue;
		assert_holds(&out, "grow");
		assert_true(strstr(out.data, "3.00 MiB") || strstr(out.data, "3145728"));
		assert_null(strstr(out.data, "nanoseconds"));
	}
	for (const struct report *report = report_table; report->name; report++) {
		auto_buffer out = { 0 };

		if (!report_fits(report, type))
			continue;
		assert_int_equal(
			render_text(&(struct rendering){ leaks, type, .report = report }, &out), 0);
		assert_holds(&out, "3.00 MiB in 5 leaked_objects");
	}
}

static void its_pprof_file_is_read_back_as_that_type(void **state)
{
	const struct profile_type *type = profile_type_find("leaks");
	scoped(profile) *leaks = select_leaks(&(struct selection){ .type = type });
	auto_buffer file = { 0 };
	auto_buffer problem = { 0 };
	struct saved_profile saved;

	(void)state;
	assert_int_equal(render_pprof(&(struct rendering){ leaks, .type = type }, &file), 0);
	assert_int_equal(pprof_read(file.data, file.size, NULL, &saved, &problem), 0);
	assert_ptr_equal(saved.type, type);
	assert_int_equal(sample_weight(saved.profile, LABEL_PID, NULL), LEAKED_BYTES);
	saved_profile_clear(&saved);
}

static int64_t pushed_weight;

static ssize_t encode_both(const struct push_series *series, struct buffer *body)
{
	auto_buffer packed = { 0 };
	auto_buffer otlp = { 0 };
	z_stream stream = { 0 };
	ssize_t size = protocol_otlp.encode(series, &packed);

	assert_true(size > 0);
	assert_int_equal(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
	stream.next_in = (void *)packed.data;
	stream.avail_in = packed.size;
	stream.next_out = (void *)buffer_extend(&otlp, size);
	stream.avail_out = size;
	assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
	inflateEnd(&stream);
	assert_holds(&otlp, "lost_space");
	assert_holds(&otlp, UNIT_BYTES);

	size = protocol_pyroscope.encode(series, body);
	assert_holds(body, "memory");
	pushed_weight += sample_weight(series->profile, LABEL_PID, NULL);
	return size;
}

/* Returns the URL of a port that @fd holds and that refuses connections. */
static char *reserve_port(int fd)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);

	assert_int_equal(bind(fd, (struct sockaddr *)&address, size), 0);
	assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &size), 0);
	return xasprintf("http://127.0.0.1:%u", ntohs(address.sin_port));
}

static void a_sender_pushes_it_under_its_names(void **state)
{
	auto_close int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	auto_free char *url = reserve_port(fd);
	struct protocol protocol = protocol_pyroscope;
	struct sender_options options = { &protocol, .data_dir = rig.directory,
					  .max_age_ns = HOUR_NS };
	struct schedule *schedule;

	(void)state;
	protocol.encode = encode_both;
	assert_int_equal(schedule_new(&schedule), 0);
	assert_int_equal(history_new(schedule_as_booker(schedule), 4 << 20, &options.history), 0);
	assert_int_equal(courier_new(&protocol, &(struct push_address){ .url = url }, 60 * NS_PER_S,
				     &options.courier),
			 0);
	options.start_ns = history_last_slot(options.history, 0, false).to_ns;

	struct sender *sender = sender_new(&options);
	uint64_t now_ns = clock_now_ns();

	history_publish(options.history, make_window(RIG_START_UNIX_NS), now_ns,
			now_ns + WINDOW_NS);
	history_update(options.history);
	sender_flush(sender, history_steady_ns() + WINDOW_NS);
	assert_int_equal(pushed_weight, LEAKED_BYTES);
	sender_free(sender);
	courier_free(options.courier);
	history_free(options.history);
	schedule_free(schedule);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_query_selects_only_its_samples),
		RIG_TEST(the_store_keeps_it_apart_at_any_age),
		cmocka_unit_test(each_format_writes_it_in_its_unit),
		cmocka_unit_test(its_pprof_file_is_read_back_as_that_type),
		RIG_TEST(a_sender_pushes_it_under_its_names),
	};

	return cmocka_run_group_tests_name("new_type", tests, NULL, NULL);
}
