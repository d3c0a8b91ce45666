#include "cli/local_time.h"

#include <errno.h>
#include <glib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "cli/terminal/wait_entry.h"
#include "server/query/moment.h"
#include "unit.h"

/* Rules in POSIX's form need no files. Havana's clocks change at midnight. */
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define HAVANA "CST5CDT,M3.2.0/0,M11.1.0/1"
#define LORD_HOWE "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0"
#define NOW "2027-01-02T11:00:00+01:00"

/* @wanted is RFC 3339, or words of the refusal, or NULL for what has no form of a time. */
static void check(const char *text, const char *start, const char *now, const char *wanted)
{
	uint64_t now_ns, wanted_ns, ns = 0;
	auto_buffer why = { 0 };

	assert_true(moment_parse(now, 0, &now_ns));

	int r = local_time_parse(text, start, now_ns, &ns, &why);
	bool is_right = r == -ENOMSG;

	if (wanted && moment_parse(wanted, 0, &wanted_ns))
		is_right = r == 0 && ns == wanted_ns;
	else if (wanted)
		is_right = r == -EINVAL && strstr(why.data, wanted);
	if (r == 0)
		moment_print(&why, ns);
	if (!is_right)
		fail_msg("\"%s\" gives %d, %s", text, r, why.data);
}

static void times_are_read_as_people_and_programs_write_them(void **state)
{
	static const char *const cases[][2] = {
		{ "03:12", "2027-01-02T02:12Z" },
		{ "3:12", "2027-01-02T02:12Z" },
		{ "10:59:38.147", "2027-01-02T09:59:38.147Z" },
		{ "23:50", "2027-01-01T22:50Z" },
		{ "03:12 UTC", "2027-01-02T03:12Z" },
		{ "10:30Z", "2027-01-01T10:30Z" },
		{ "03:12-05:00", "2027-01-02T08:12Z" },
		{ "3pm", "2027-01-01T14:00Z" },
		{ "12:05 AM", "2027-01-01T23:05Z" },
		{ "2027-01-02 10:15", "2027-01-02T09:15Z" },
		{ "2026-07-02T10:15:07", "2026-07-02T08:15:07Z" },
		{ "2027/1/2 10:15", "2027-01-02T09:15Z" },
		{ "2027-01-02", "2027-01-01T23:00Z" },
		{ "today", "2027-01-01T23:00Z" },
		{ "Yesterday", "2026-12-31T23:00Z" },
		{ "yesterday 03:12", "2027-01-01T02:12Z" },
		{ "23:00 today", "2027-01-02T22:00Z" },
		{ "yesterday at noon", "2027-01-01T11:00Z" },
		{ "Dec 31 03:12:05", "2026-12-31T02:12:05Z" },
		{ "2 January 2027", "2027-01-01T23:00Z" },
		{ "Sat Jan  2 10:15:00 CET 2027", "2027-01-02T09:15Z" },
		{ "Sat Jan 2 10:15:00 2027 +0200", "2027-01-02T08:15Z" },
		{ "Sat 2027-01-02 10:15:00 UTC", "2027-01-02T10:15Z" },
		{ "Jan 2, 2027 at 10:15am (UTC)", "2027-01-02T10:15Z" },
		{ "2027-01-02T10:15:00.250Z.", "2027-01-02T10:15:00.25Z" },
		{ "24:10", "no clock" },
		{ "13pm", "no clock" },
		{ "2027-02-29", "no such day" },
		{ "2027-31-01", "no such day" },
		{ "Mon 2027-01-02", "day of the week" },
		{ "10:15 PST", "not the local zone" },
		{ "10:15+99", "no offset" },
		{ "1969-12-31", "from 1970" },
		{ "9999-01-01", "from 1970" },
		{ "", NULL },
		{ "10", NULL },
		{ "1015", NULL },
		{ "10.15", NULL },
		{ "10:15 2027", NULL },
		{ "2027-01-02 10", NULL },
		{ "2027-01-02 1015", NULL },
		{ "01/02/2027", NULL },
		{ "monday 10:15", NULL },
		{ "2027-01-02 10:15 yesterday", NULL },
	};

	(void)state;
	setenv("TZ", BERLIN, true);
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		check(cases[i][0], NULL, NOW, cases[i][1]);
}

static void an_end_without_a_day_follows_its_start(void **state)
{
	static const char *const cases[][3] = {
		{ "03:12", "03:20", "2027-01-02T02:20Z" },
		{ "10:50", "11:10", "2027-01-02T10:10Z" },
		{ "23:50", "00:10", "2027-01-01T23:10Z" },
		{ "18:00", "09:00", "2027-01-02T08:00Z" },
		{ "10:15", "10:00", "2027-01-02T09:00Z" },
		{ "2026-12-24 10:00", "11:00", "2026-12-24T10:00Z" },
		{ "2026-12-24 10:00", "today", "2027-01-01T23:00Z" },
		{ "now-2h", "10:30", "2027-01-02T09:30Z" },
		{ "yesterday", "03:12", "add its day" },
	};

	(void)state;
	setenv("TZ", BERLIN, true);
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		check(cases[i][1], cases[i][0], NOW, cases[i][2]);
}

static void a_time_that_the_clocks_skip_or_repeat_needs_its_zone(void **state)
{
	(void)state;
	setenv("TZ", BERLIN, true);
	check("2026-03-29 02:30", NULL, NOW, "skip that time");
	check("2026-10-25 02:30", NULL, NOW, "repeat that time");
	check("02:30", NULL, "2026-10-25T12:00Z", "+02:00 or +01:00");
	check("2026-10-25 02:30 CEST", NULL, NOW, "2026-10-25T00:30Z");
	check("2026-10-25 02:30 CET", NULL, NOW, "2026-10-25T01:30Z");
	check("yesterday", NULL, "2026-03-30T00:30+02:00", "2026-03-28T23:00Z");
	setenv("TZ", HAVANA, true);
	check("2026-03-08", NULL, NOW, "2026-03-08T05:00Z");
	check("2026-11-01", NULL, NOW, "2026-11-01T04:00Z");
}

static size_t count_instants_that_show(const char *text, time_t near)
{
	size_t count = 0;

	for (time_t instant = near - 7200; instant <= near + 7200; instant += 1800) {
		char shown[32];

		strftime(shown, sizeof(shown), "%F %T", localtime(&instant));
		count += strcmp(shown, text) == 0;
	}
	return count;
}

static void a_local_time_reads_back_unless_the_clocks_show_it_twice(void **state)
{
	static const char *const changes[][2] = {
		{ BERLIN, "2026-03-29T01:00Z" },    { BERLIN, "2026-10-25T01:00Z" },
		{ HAVANA, "2026-03-08T05:00Z" },    { HAVANA, "2026-11-01T05:00Z" },
		{ LORD_HOWE, "2026-04-04T15:00Z" }, { LORD_HOWE, "2026-10-03T15:30Z" },
	};
	size_t refusals = 0;

	(void)state;
	srandom(1);
	for (size_t round = 0; round < 600; round++) {
		const char *const *change = changes[round % COUNT_OF(changes)];
		long reach_s = random() % 2 ? 7200 : 200000;
		uint64_t change_ns, ns;
		auto_buffer why = { 0 };
		char text[32];

		setenv("TZ", change[0], true);
		assert_true(moment_parse(change[1], 0, &change_ns));

		time_t instant =
			(time_t)(change_ns / NS_PER_S) - reach_s + random() % (2 * reach_s);

		strftime(text, sizeof(text), "%F %T", localtime(&instant));

		int r = local_time_parse(text, NULL, change_ns, &ns, &why);

		assert_int_equal(r, count_instants_that_show(text, instant) == 1 ? 0 : -EINVAL);
		assert_true(r < 0 || ns == instant * NS_PER_S);
		refusals += r < 0;
	}
	assert_true(refusals > 20);
}

static void the_time_of_a_stall_reads_back(void **state)
{
	uint64_t now_ns = clock_read_ns(CLOCK_REALTIME), ns;

	(void)state;
	setenv("TZ", "IST-5:30", true);
	for (uint64_t hours = 0; hours < 50; hours += 7) {
		uint64_t stall_ns = (now_ns / NS_PER_MS - hours * 3600 * 1000) * NS_PER_MS;
		auto_buffer exact = { 0 };
		auto_buffer printed = { 0 };

		moment_print(&exact, stall_ns);
		entry_print_time(&printed, exact.data);
		assert_int_equal(local_time_parse(printed.data, NULL, now_ns, &ns, &exact), 0);
		assert_int_equal(ns, stall_ns);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_are_read_as_people_and_programs_write_them),
		cmocka_unit_test(an_end_without_a_day_follows_its_start),
		cmocka_unit_test(a_time_that_the_clocks_skip_or_repeat_needs_its_zone),
		cmocka_unit_test(a_local_time_reads_back_unless_the_clocks_show_it_twice),
		cmocka_unit_test(the_time_of_a_stall_reads_back),
	};

	return cmocka_run_group_tests_name("local_time", tests, NULL, NULL);
}
