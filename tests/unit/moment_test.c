#include "server/query/moment.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "unit.h"

#define REFUSED UINT64_MAX
/* date -d 2026-03-01T12:30:45Z +%s */
#define NOON_NS (UINT64_C(1772368245) * NS_PER_S)

struct example {
	const char *text;
	uint64_t ns;
};

static void check(const struct example *example, bool is_parsed, uint64_t ns)
{
	if ((is_parsed ? ns : REFUSED) != example->ns)
		fail_msg("\"%s\" gives %" PRIu64, example->text, is_parsed ? ns : REFUSED);
}

static void durations_are_read_as_people_type_them(void **state)
{
	static const struct example examples[] = {
		{ "10ms", 10 * NS_PER_MS },
		{ "1.5s", 1500 * NS_PER_MS },
		{ ".25ms", 250000 },
		{ "300µs", 300000 },
		{ "5m", 300 * NS_PER_S },
		{ "5min", 300 * NS_PER_S },
		{ "1h30m", 5400 * NS_PER_S },
		{ "1h 30 minutes", 5400 * NS_PER_S },
		{ "7d", 604800 * NS_PER_S },
		{ "1w", 604800 * NS_PER_S },
		{ "1H", 3600 * NS_PER_S },
		{ "1H30M", 5400 * NS_PER_S },
		{ "5 MIN", 300 * NS_PER_S },
		{ "7 Days", 604800 * NS_PER_S },
		{ "0", 0 },
		{ "", REFUSED },
		{ "m", REFUSED },
		{ "10", REFUSED },
		{ "1h30", REFUSED },
		{ "-5m", REFUSED },
		{ "5M", REFUSED },
		{ "1e3s", REFUSED },
		{ "1.s", REFUSED },
		{ "1.2.3s", REFUSED },
		{ "5 5s", REFUSED },
		{ "36501d", REFUSED },
		{ "36500d1s", REFUSED },
		{ "18446744073709551617ns", REFUSED },
		{ "340282366920938463463374607431768211457s", REFUSED },
	};
	uint64_t ns = 0;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(examples); i++) {
		bool is_parsed = moment_parse_duration(examples[i].text, 0, &ns);

		check(&examples[i], is_parsed, ns);
	}
	assert_true(moment_parse_duration("90", NS_PER_S, &ns));
	assert_int_equal(ns, 90 * NS_PER_S);
}

static void times_are_read_as_people_and_programs_write_them(void **state)
{
	static const struct example examples[] = {
		{ "2026-03-01T12:30:45Z", NOON_NS },
		{ "2026-03-01t12:30:45z", NOON_NS },
		{ "2026-03-01T18:00:45+05:30", NOON_NS },
		{ "2026-03-01T18:00:45 05:30", NOON_NS },
		{ "2026-03-01 13:30:45  0100", NOON_NS },
		{ "2026-03-01 13:30:45 +0100", NOON_NS },
		{ "2026-03-01 13:30:45+01", NOON_NS },
		{ "2026-03-01 12:30:45 UTC", NOON_NS },
		{ "2026-02-28T23:30:45-13:00", NOON_NS },
		{ "2026-03-01T12:30Z", NOON_NS - 45 * NS_PER_S },
		{ "2026-03-01T12:30:45.123456789Z", NOON_NS + 123456789 },
		{ "2026-03-01T12:30:45,5000000009+00:00", NOON_NS + 500 * NS_PER_MS },
		{ "1772368245", NOON_NS },
		{ "1772368245.000000001", NOON_NS + 1 },
		{ "0", 1 },
		{ "0.0", 1 },
		{ "946684800", 946684800 * NS_PER_S },
		{ "1896130800", 1896130800 * NS_PER_S },
		{ "@1015", 1015 * NS_PER_S },
		{ "@2027010210", 2027010210 * NS_PER_S },
		{ "5", REFUSED },
		{ "0000", REFUSED },
		{ "0312", REFUSED },
		{ "1015", REFUSED },
		{ "10.15", REFUSED },
		{ "101500", REFUSED },
		{ "20270102", REFUSED },
		{ "20270102.1015", REFUSED },
		{ "0102101500", REFUSED },
		{ "2027010210", REFUSED },
		{ "2701021015", REFUSED },
		{ "202701021015", REFUSED },
		{ "@", REFUSED },
		{ "03:12", REFUSED },
		{ "now", NOON_NS },
		{ "now-1m", NOON_NS - 60 * NS_PER_S },
		{ "-1m", NOON_NS - 60 * NS_PER_S },
		{ "now-36000d", 1 },
		{ "", REFUSED },
		{ "-5", REFUSED },
		{ "now-", REFUSED },
		{ "nowhere", REFUSED },
		{ "1772368245000", REFUSED },
		{ "2026-03-01", REFUSED },
		{ "2026-03-01T12:30:45", REFUSED },
		{ "2026-02-30T12:30:45Z", REFUSED },
		{ "2026-03-01T24:30:45Z", REFUSED },
		{ "2026-03-01T12:30:45+99:00", REFUSED },
		{ "2026-03-01T12:30.5Z", REFUSED },
		{ "1969-12-31T23:59:59Z", REFUSED },
		{ "9999-01-01T00:00:00Z", REFUSED },
		{ "2026-03-01T12:30:45Z\n", REFUSED },
		{ "\xff", REFUSED },
	};
	uint64_t ns = 0;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(examples); i++) {
		bool is_parsed = moment_parse(examples[i].text, NOON_NS, &ns);

		check(&examples[i], is_parsed, ns);
	}
}

static void the_present_in_unix_seconds_is_never_taken_for_a_date(void **state)
{
	uint64_t now_ns = 2027010210 * NS_PER_S, ns;

	(void)state;
	assert_true(moment_parse("2027010210", now_ns, &ns));
	assert_int_equal(ns, now_ns);
}

static void a_printed_time_reads_back(void **state)
{
	(void)state;
	srandom(1);
	for (int round = 0; round < 300; round++) {
		uint64_t unix_ns = (1 + random_below(5 * NOON_NS / NS_PER_US)) * NS_PER_US, read_ns;
		auto_buffer text = { 0 };

		moment_print(&text, unix_ns);
		assert_true(moment_parse(text.data, 0, &read_ns));
		assert_int_equal(read_ns, unix_ns);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_are_read_as_people_type_them),
		cmocka_unit_test(times_are_read_as_people_and_programs_write_them),
		cmocka_unit_test(the_present_in_unix_seconds_is_never_taken_for_a_date),
		cmocka_unit_test(a_printed_time_reads_back),
	};

	return cmocka_run_group_tests_name("moment", tests, NULL, NULL);
}
