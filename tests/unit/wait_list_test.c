#include "server/query/wait_list.h"

#include <json-c/json.h>

#include "base/clock.h"
#include "profile/merge.h"
#include "query_fixture.h"
#include "sample_profiles.h"

/* Times are in milliseconds from here. A window covers the first 1000. */
#define START_NS (UINT64_C(1772368245) * NS_PER_S)

static struct profile *new_window(void)
{
	struct profile *window = profile_new();

	*profile_range(window) = (struct profile_range){ START_NS, .duration_ns = NS_PER_S };
	return window;
}

static struct profile_stall make_wait(struct profile *window, const char *stack, const char *labels,
				      int start_ms, int duration_ms)
{
	size_t count;

	sample_add(window, stack, labels, 1);

	const struct profile_sample *samples = profile_get_samples(window, &count);

	return (struct profile_stall){ START_NS + start_ms * NS_PER_MS, duration_ms * NS_PER_MS,
				       .stack = samples[count - 1].stack,
				       .labels = samples[count - 1].labels };
}

static void add_wait(struct profile *window, enum profile_list list, const char *stack,
		     const char *labels, int start_ms, int duration_ms)
{
	struct profile_stall wait = make_wait(window, stack, labels, start_ms, duration_ms);

	profile_add_stall(window, list, &wait);
}

static struct wait_list *ask(const struct profile *window, const struct query_kind *kind,
			     const char *text)
{
	auto_query query = query_fixture(kind, text);
	struct profile *selected = profile_new();

	profile_merge(selected, window, &query.selection);
	return wait_list_new(&query, selected, &(struct buffer){ 0 });
}

static char *ask_json(const struct profile *window, const struct query_kind *kind, const char *text)
{
	scoped(wait_list) *list = ask(window, kind, text);
	struct buffer json = { 0 };

	while (wait_list_write(list, &json))
		;

	struct json_tokener *tokener = json_tokener_new();

	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
	assert_true(json_object_put(json_tokener_parse_ex(tokener, json.data, (int)json.size)));
	json_tokener_free(tokener);
	return json.data;
}

/* @expected has each stall's milliseconds, and '+' if it is still going on. */
static void assert_stalls(const struct profile *window, const char *text, const char *expected)
{
	scoped(wait_list) *list = ask(window, &query_kind_stalls, text);
	auto_buffer found = { 0 };

	array_foreach(wait, &list->waits)
		buffer_printf(&found, "%s%d%s", found.size ? " " : "",
			      (int)(wait->stall->duration_ns / NS_PER_MS),
			      wait->is_ongoing ? "+" : "");
	assert_string_equal(found.data ?: "", expected);
}

static void stalls_are_longest_first_with_those_still_going_on(void **state)
{
	scoped(profile) *window = new_window();

	(void)state;
	add_wait(window, PROFILE_STALLS, "main lock", "tid=1 state=blocked idle=false", 100, 50);
	add_wait(window, PROFILE_STALLS, "main read", "tid=1 state=blocked idle=false", 200, 5);
	add_wait(window, PROFILE_STALLS, "main slice", "tid=3 state=runnable idle=false", 0, 300);
	add_wait(window, PROFILE_THREADS, "main lock2", "tid=1 state=blocked idle=false", 900, 100);
	add_wait(window, PROFILE_THREADS, "main park", "tid=2 state=blocked idle=true", -5000,
		 6000);
	add_wait(window, PROFILE_THREADS, "main", "tid=3 state=running", 500, 500);

	assert_stalls(window, "", "6000+ 300 100+ 50");
	assert_stalls(window, "min=0", "6000+ 300 100+ 50 5");
	assert_stalls(window, "min=100ms&idle=false", "300 100+");
	assert_stalls(window, "limit=2", "6000+ 300");
	assert_stalls(window, "ongoing=true", "6000+ 100+");
	assert_stalls(window, "ongoing=false", "300 50");
	assert_stalls(window, "focus=lock&ignore=2", "50");

	profile_range(window)->shed_stalls = 7;

	auto_free char *json = ask_json(window, &query_kind_stalls, "limit=1&min=1us");

	assert_contains(json,
			"{\"from\":\"2026-03-01T12:30:45.000000Z\",\"to\":\"2026-03-01T12:30:46."
			"000000Z\",\"matched\":5,\"shed\":7,");
	assert_contains(json, "crowd others out of this list; add idle=false");
	assert_contains(json, "shorter than 1 ms are never listed");
	assert_contains(json, "7 stalls of this range");
}

static void no_wait_is_listed_twice_or_outside_the_range(void **state)
{
	scoped(profile) *window = new_window();

	(void)state;
	add_wait(window, PROFILE_STALLS, "ended", "tid=1 state=blocked", 101, 910);
	add_wait(window, PROFILE_THREADS, "swept", "tid=1 state=blocked", 100, 900);
	add_wait(window, PROFILE_THREADS, "beside", "tid=2 state=blocked", 100, 901);
	add_wait(window, PROFILE_THREADS, "later", "tid=3 state=blocked", 1500, 500);
	assert_stalls(window, "", "910 901+");

	profile_range(window)->past.asked_from_unix_ns = START_NS + 1200 * NS_PER_MS;
	profile_range(window)->past.asked_to_unix_ns = START_NS + 1600 * NS_PER_MS;
	assert_stalls(window, "ongoing=true", "500+");
}

static void a_stall_leads_to_its_line_and_its_wakers(void **state)
{
	scoped(profile) *window = new_window();
	struct profile_stall waker = make_wait(window, "[timer]", "comm=[timer]", 0, 0);
	struct profile_stall stall = make_wait(window, "main@/bin/a", "pid=0 state=blocked", 1, 20);
	uint32_t stack[] = { 0, *profile_get_stack(window, stall.stack, &(size_t){ 0 }) };
	struct profile_line lines[] = { { .line = 7 }, { .line = 0 } };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(lines); i++)
		lines[i].function = profile_intern_function(
			window,
			&(struct profile_function){
				.name = profile_intern_string(window, i ? "outer" : "inner"),
				.file = profile_intern_string(window, i ? "" : "a.h") });
	stack[0] = profile_intern_location(window, &(struct profile_location){ .module = 1 }, lines,
					   2);
	stall.stack = profile_intern_stack(window, stack, 2);
	stall.runnable_ns = 3;
	stall.waker_stack = waker.stack;
	stall.waker_labels = waker.labels;
	profile_add_stall(window, PROFILE_STALLS, &stall);

	auto_free char *json = ask_json(window, &query_kind_stalls, "focus=inner");

	for (char *quote = json; (quote = strchr(quote, '"'));)
		*quote = '\'';
	assert_contains(json,
			"{'start':'2026-03-01T12:30:45.001000Z','duration_ns':20000000,"
			"'runnable_ns':3,'ongoing':false,'labels':{'pid':0,'state':'blocked'},"
			"'stack':['main','outer','inner'],'frames':["
			"{'kind':'native','module':'/bin/a'},{'kind':'native','module':'/bin/a'},"
			"{'kind':'native','module':'/bin/a','file':'a.h','line':7,'inlined':true}],"
			"'waker':{'labels':{'comm':'[timer]'},'stack':['[timer]'],"
			"'frames':[{'kind':'gap'}]}}");
}

static void frames_of_library_code_are_marked(void **state)
{
	scoped(profile) *window = new_window();

	(void)state;
	add_wait(window, PROFILE_STALLS,
		 "main@/a std::mutex::lock@/a wait@/lib/libc.so.6 __schedule@[kernel]",
		 "pid=1 state=blocked", 1, 20);

	auto_free char *json = ask_json(window, &query_kind_stalls, "");

	for (char *quote = json; (quote = strchr(quote, '"'));)
		*quote = '\'';
	assert_contains(json, "[{'kind':'native','module':'/a'},"
			      "{'kind':'native','module':'/a','library':true},"
			      "{'kind':'native','module':'/lib/libc.so.6','library':true},"
			      "{'kind':'kernel','module':'[kernel]'}]");
}

static void threads_are_in_order_and_only_those_off_the_cpu_have_a_stack(void **state)
{
	scoped(profile) *window = new_window();
	struct profile_stall fresh = make_wait(window, "x", "pid=1 tid=9 state=runnable", 1000, 0);

	(void)state;
	fresh.stack = 0;
	add_wait(window, PROFILE_THREADS, "x", "pid=2 tid=2 state=running", 0, 0);
	profile_add_stall(window, PROFILE_THREADS, &fresh);

	auto_free char *json = ask_json(window, &query_kind_threads, "");
	auto_free char *none = ask_json(window, &query_kind_threads, "comm=absent");

	assert_contains(json, "\"stack\":[],\"frames\":[]},\n"
			      "{\"labels\":{\"pid\":2,\"tid\":2,\"state\":\"running\"}}\n]}");
	assert_contains(none, "[\"The filters match nothing.\"],\"threads\":[\n]}");
}

static void many_threads_take_little_room_and_each_gets_its_own_stack(void **state)
{
	enum {
		THREADS = 20000,
		STACKS = 3 * WAIT_LIST_CACHED_STACKS + 1
	};
	scoped(profile) *window = new_window();

	(void)state;
	for (int tid = 0; tid < THREADS; tid++) {
		auto_free char *stack = xasprintf("main f%d", tid / 2 % STACKS);
		auto_free char *labels = xasprintf("tid=%d state=blocked", tid);

		add_wait(window, PROFILE_THREADS, stack, labels, 0, 50);
	}

	scoped(wait_list) *list = ask(window, &query_kind_threads, "");
	auto_buffer piece = { 0 };

	assert_true(wait_list_size_bytes(list) < 6 << 20);
	wait_list_write(list, &piece);
	for (int tid = 0; tid < THREADS; tid++) {
		auto_free char *expected =
			xasprintf(":%d,\"state\":\"blocked\"},\"stack\":[\"main\",\"f%d\"]", tid,
				  tid / 2 % STACKS);

		piece.size = 0;
		assert_true(wait_list_write(list, &piece));
		assert_contains(piece.data, expected);
	}
}

static void any_name_stays_one_string_and_cannot_steer_a_terminal(void **state)
{
	static const char *const pieces[] = { "\"",       "\\",        "\n",   "\x1b[2J",
					      "\xc2\x9b", "\x7f",      "\xff", "\xe2\x80\xa8",
					      "\xe2\x80", "</script>", "[",    "{",
					      "é",        "😀" };

	(void)state;
	srandom(4);
	for (int round = 0; round < 200; round++) {
		scoped(profile) *window = new_window();
		auto_buffer name = { 0 };
		struct json_object *found[2];

		for (long count = 1 + random() % 5; count; count--)
			buffer_printf(&name, "%s", pieces[random() % COUNT_OF(pieces)]);

		auto_free char *labels = xasprintf("state=blocked comm=%s", name.data);
		auto_free char *stack = xasprintf("%s@%s next", name.data, name.data);

		add_wait(window, PROFILE_THREADS, stack, labels, 0, 50);

		auto_free char *text = ask_json(window, &query_kind_threads, "");
		struct json_object *json = json_tokener_parse(text);

		assert_null(strpbrk(text, "\x1b\x7f\x9b"));
		assert_int_equal(json_pointer_get(json, "/threads/0/labels/comm", &found[0]), 0);
		assert_int_equal(json_pointer_get(json, "/threads/0/stack/0", &found[1]), 0);
		for (size_t i = 0; i < COUNT_OF(found); i++)
			assert_string_equal(json_object_get_string(found[i]),
					    profile_get_string(window, profile_intern_string(
									       window, name.data)));
		json_object_put(json);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stalls_are_longest_first_with_those_still_going_on),
		cmocka_unit_test(no_wait_is_listed_twice_or_outside_the_range),
		cmocka_unit_test(a_stall_leads_to_its_line_and_its_wakers),
		cmocka_unit_test(frames_of_library_code_are_marked),
		cmocka_unit_test(threads_are_in_order_and_only_those_off_the_cpu_have_a_stack),
		cmocka_unit_test(many_threads_take_little_room_and_each_gets_its_own_stack),
		cmocka_unit_test(any_name_stays_one_string_and_cannot_steer_a_terminal),
	};

	return cmocka_run_group_tests_name("wait_list", tests, NULL, NULL);
}
