/* What `dwell top`, `dwell stalls` and `dwell threads` print. */
#include <glib.h>
#include <json-c/json_tokener.h>

#include "base/clock.h"
#include "cli/terminal/top.h"
#include "cli/terminal/waits.h"
#include "sample_profiles.h"

#define MS ((int64_t)NS_PER_MS)
#define HOSTILE "a\033]0;x\a\r\n\xc2\x9b\xff%n"
#define auto_top __attribute__((cleanup(top_clear))) struct top

/* Returns the lines with runs of spaces squeezed, after checking that they are only text. It holds
 * until the next call. */
static const char *text_of(const struct page *page)
{
	static struct buffer text;

	buffer_clear(&text);
	buffer_printf(&text, "\n");
	array_foreach(line, &page->lines) {
		assert_true(g_utf8_validate(line->text, -1, NULL));
		for (const char *at = line->text; *at; at = g_utf8_next_char(at))
			assert_false(g_unichar_iscntrl(g_utf8_get_char(at)));
		for (const char *at = line->text; *at; at++)
			buffer_append(&text, at, *at != ' ' || (at > line->text && at[-1] != ' '));
		buffer_printf(&text, "\n");
	}
	return text.data;
}

static const char *press(struct top *top, const char *keys)
{
	auto_page page = { 0 };

	for (; *keys; keys++)
		top_press(top, *keys);
	top_print_head(top, &page);
	top_print_body(top, &page);
	top_print_foot(top, &page);
	return text_of(&page);
}

#define assert_shows(top, keys, part)                                                              \
	({                                                                                         \
		const char *shown = press(top, keys);                                              \
		assert_contains(shown, part);                                                      \
	})

static struct profile *two_processes(int64_t busy_ms)
{
	struct profile *profile = profile_new();

	profile_range(profile)->duration_ns = 2 * NS_PER_S;
	sample_add(profile, "main@/bin/busy spin@/bin/busy",
		   "pid=1 tid=1 comm=busy thread=busy state=running", busy_ms * MS);
	sample_add(profile, "main@/bin/busy spin@/bin/busy",
		   "pid=1 tid=1 comm=busy thread=busy state=runnable reason=cpu", 200 * MS);
	sample_add(profile, "main@/bin/db commit@/bin/db fsync@/lib/libc.so.6",
		   "pid=2 tid=3 comm=db thread=writer state=blocked reason=disk idle=false",
		   1500 * MS);
	sample_add(profile, "main@/bin/db parse@/bin/db",
		   "pid=2 tid=3 comm=db thread=writer state=running", 500 * MS);
	sample_add(profile,
		   "main@/bin/db ?db+0x10@/bin/db accept@/lib/libc.so.6 syscall@/lib/libc.so.6",
		   "pid=2 tid=2 comm=db thread=db state=blocked reason=network idle=true",
		   2000 * MS);
	return profile;
}

static void rows_show_running_beside_each_kind_of_waiting(void **state)
{
	auto_top top = { .source = "here" };

	(void)state;
	top_set_profile(&top, two_processes(1800));
	assert_shows(
		&top, "",
		"\n115.0% 10.0% 75.0% 100.0% disk (all 2)\n90.0% 10.0% - - 1 busy\n25.0% - 75.0% 100.0% disk 2 db\n");
	assert_shows(&top, "t", "\n25.0% - 75.0% - disk 3 writer db\n- - - 100.0% 2 db db\n");
	assert_shows(&top, "ss", "(all 3)\n25.0% - 75.0% - disk 3 writer");
	assert_shows(&top, "f", "(all 4)\n- - 75.0% - disk commit db\n");
	assert_shows(&top, "s", "(all 4)\n- - - 100.0% accept libc.so.6\n");
}

static void a_filter_takes_names_and_ids_and_outlasts_a_change_of_rows(void **state)
{
	auto_top top = { .source = "here" };

	(void)state;
	top_set_profile(&top, two_processes(1800));
	assert_shows(&top, "/WRITq", "Nothing matches");
	assert_false(top.is_done);
	assert_shows(&top, "\x7f\nf",
		     "(all 2)\n25.0% - - - parse db\n- - 75.0% - disk commit db\n");
	assert_shows(&top, "\033/1\n", "(all 1)\n90.0% 10.0% - - spin busy\n");
	assert_shows(&top, "\033", "(all 4)");
}

static void an_open_row_stays_the_same_as_the_order_changes(void **state)
{
	auto_top top = { .source = "here" };

	(void)state;
	top_set_profile(&top, two_processes(1800));
	assert_shows(
		&top, "j\n",
		"\n25.0% running\nparse db\nmain db\n\n75.0% blocked (disk)\nfsync libc.so.6\ncommit db\nmain db\n\nIdle waits are hidden");
	assert_shows(&top, "i",
		     "\n100.0% idle (network)\nsyscall libc.so.6\naccept libc.so.6\ndb+0x10\n");
	top_set_profile(&top, two_processes(100));
	assert_int_equal(top.cursor, 0);
	assert_shows(&top, "", "disk 2 db\n\n25.0% running");
	top_set_profile(&top, profile_new());
	assert_shows(&top, "", "2 db\n\nIt has no time");
}

static void any_keys_keep_the_total_and_the_cursor_in_view(void **state)
{
	auto_top top = { .source = HOSTILE };

	(void)state;
	srandom(5);
	for (int round = 0; round < 1500; round++) {
		if (round % 100 == 0) {
			struct profile *profile = sample_random_profile(round % 300 ? 60 : 0);

			sample_add(profile, HOSTILE "@/" HOSTILE,
				   "state=running comm=" HOSTILE " thread=" HOSTILE, 5);
			top_set_profile(&top, profile);
		}

		const struct top_key *key = &top_keys[random() % 15];
		size_t height = random() % 9, count;
		int64_t sum_ns = 0;

		top_press(&top, key->codes[random() % 2]);
		press(&top, "");
		count = top.activity.rows.count;
		array_foreach(row, &top.activity.rows)
			sum_ns += activity_weight(&row->weights, ACTIVITY_ALL);
		if (!top.filter.size)
			assert_int_equal(sum_ns, sample_weight(top.profile, LABEL_PID, NULL));
		if (top.view == TOP_TABLE && count) {
			size_t first = top_scroll(&top, count, height);

			assert_in_range(top.cursor, first, MIN(first + MAX(height, 1), count) - 1);
		}
	}
}

static void wide_characters_are_cut_whole(void **state)
{
	auto_free char *cut = page_fit("a日本", 4);

	(void)state;
	assert_string_equal(cut, "a日 ");
}

/* @columns of 0 is the list of threads. Returns NULL if the reply is refused. */
static const char *print(const char *json, size_t max_entries, size_t columns)
{
	struct json_object *reply = json_tokener_parse(json);
	auto_page page = { 0 };

	assert_non_null(reply);

	bool is_valid = columns ? waits_print_stalls(reply, max_entries, columns, &page)
				: waits_print_threads(reply, &page);

	json_object_put(reply);
	return is_valid ? text_of(&page) : NULL;
}

#define STALL(ms, function)                                                                                    \
	"{'start': '2020-01-02T03:04:05.678Z', 'duration_ns': " #ms                                            \
	"000000, 'runnable_ns': 6000000,"                                                                      \
	" 'labels': {'pid': 7, 'tid': 8, 'comm': 'db', 'thread': 'io', 'state': 'blocked', 'reason': 'lock'}," \
	" 'stack': ['main', '" function                                                                        \
	"'], 'frames': [{'module': '/bin/db'}, {'file': '/src/io.c', 'line': 12}],"                            \
	" 'waker': {'labels': {'pid': 9, 'comm': 'vacuum'}, 'stack': ['hold', 'unlock']}}"

static void a_stall_has_its_waker_beside_it_where_there_is_room(void **state)
{
	static const char json[] =
		"{'stalls': [" STALL(90, "get") "," STALL(70, "put") "," STALL(50, "get") "]}";
	const char *text = print(json, 9, 80);

	(void)state;
	assert_contains(
		text,
		"\n90.0 ms blocked (lock) at 2020-01-02 04:04:05.678 db[7], thread io[8]\n"
		"waiting in woken by vacuum[9]\nget io.c:12 unlock\nmain db hold\n"
		"1 more like it, down to 50.0 ms:\n50.0 ms blocked (lock), 6.00 ms of it runnable at");
	assert_contains(text, "\nput io.c:12 unlock\n");
	text = print(json, 1, 30);
	assert_contains(text,
			"\nwaiting in\nget io.c:12\nmain db\nwoken by vacuum[9]\nunlock\nhold\n");
	assert_null(strstr(text, "put"));
	assert_contains(text, "Those of 70.0 ms or less may be left out; --entries 2");
}

static void five_hundred_workers_take_one_entry(void **state)
{
	auto_buffer json = { 0 };

	(void)state;
	buffer_printf(&json, "{'threads': [");
	for (int i = 1; i <= 500; i++)
		buffer_printf(
			&json,
			"{'duration_ns': %d000000000, 'stack': ['park'], 'labels': {'pid': 7, 'tid': %d, 'comm': 'db', 'thread': 'w', 'idle': 'true', 'reason': 'lock'}},",
			1 + i % 9, 10 + i);
	buffer_printf(&json, STALL(90, "get") "]}");

	const char *text = print(json.data, 0, 0);

	assert_contains(text,
			"\ndb[7], thread io[8] blocked (lock) for 90.0 ms\nget io.c:12\nmain db\n\n"
			"500 threads of db[7] idle (lock) for 1.00 s to 9.00 s\n"
			"w[11], w[12], w[13], w[14] and 496 more\npark\n\n501 threads at");
}

static void replies_of_any_shape_stay_text(void **state)
{
	static const char *const values[] = {
		"null", "-1", "1e99", "[]", "[null, 1, {}]", "{}", "'\\u001b[2J\\n\\u009b\xff'"
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(values); i++) {
		g_autoptr(GString) json = g_string_new(
			"{'stalls': [@, {'start': @, 'duration_ns': @, 'labels': @, 'stack': @, 'frames': @, 'waker': @},"
			" {'labels': {'comm': @, 'pid': @, 'reason': @}, 'stack': [@], 'frames': [{'file': @, 'line': 1}]}],"
			" 'threads': [@, {'labels': {'comm': @, 'state': @}, 'stack': [@]}], 'comments': [@], 'from': @, 'time': @}");

		g_string_replace(json, "@", values[i], 0);
		assert_contains(print(json->str, 9, 80), "3 stalls");
		assert_contains(print(json->str, 0, 0), "2 threads");
	}
	assert_null(print("{'stalls': 1}", 9, 80));
	assert_null(print("[]", 0, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_show_running_beside_each_kind_of_waiting),
		cmocka_unit_test(a_filter_takes_names_and_ids_and_outlasts_a_change_of_rows),
		cmocka_unit_test(an_open_row_stays_the_same_as_the_order_changes),
		cmocka_unit_test(any_keys_keep_the_total_and_the_cursor_in_view),
		cmocka_unit_test(wide_characters_are_cut_whole),
		cmocka_unit_test(a_stall_has_its_waker_beside_it_where_there_is_room),
		cmocka_unit_test(five_hundred_workers_take_one_entry),
		cmocka_unit_test(replies_of_any_shape_stay_text),
	};

	setenv("TZ", "CET-1", true);
	return cmocka_run_group_tests_name("terminal", tests, NULL, NULL);
}
