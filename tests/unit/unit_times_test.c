#include "collector/wait/unit_times.h"

#include <string.h>

#include "base/clock.h"
#include "sample_profiles.h"

static void add_second(struct unit_times *times, const char *labels, uint64_t duration_s)
{
	scoped(profile) *window = profile_new();

	profile_range(window)->duration_ns = duration_s * NS_PER_S;
	sample_add(window, "main", labels, NS_PER_S);
	unit_times_add(times, window);
}

static void time_adds_up_under_names_that_stay_text(void **state)
{
	scoped(unit_times) *times = unit_times_new();
	auto_buffer text = { 0 };

	(void)state;
	add_second(times, "unit=a\"\\\n state=blocked reason=poll idle=true", 1);
	add_second(times, "unit=a\"\\\n state=blocked reason=poll idle=true", 1);
	add_second(times, "state=running idle=false", 1);
	unit_times_print(times, "m", &text);
	assert_contains(
		text.data,
		"m{unit=\"a\\\"\\\\\\n\",state=\"blocked\",reason=\"poll\",idle=\"true\"} 2.000000\n");
	assert_contains(text.data, "m{unit=\"\",state=\"running\",reason=\"\",idle=\"false\"} 1.0");
	assert_contains(text.data,
			"m{unit=\"\",state=\"runnable\",reason=\"throttled\",idle=\"false\"} 0.0");
}

static void surplus_units_share_a_name_until_others_have_left(void **state)
{
	scoped(unit_times) *times = unit_times_new();
	auto_buffer text = { 0 };

	(void)state;
	/* The threads outside all units are the first. */
	for (int i = 1; i < UNIT_TIMES_MAX_UNITS + 50; i++) {
		auto_free char *labels = xasprintf("unit=u%d state=running", i);

		add_second(times, labels, 1);
	}
	unit_times_print(times, "m", &text);
	assert_contains(text.data,
			"{unit=\"[other]\",state=\"running\",reason=\"\",idle=\"false\"} 50.0");
	assert_null(strstr(text.data, "\"u200\""));

	buffer_clear(&text);
	add_second(times, "unit=late state=running", 601);
	unit_times_print(times, "m", &text);
	assert_contains(text.data, "\"late\"");
	assert_null(strstr(text.data, "\"u1\""));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(time_adds_up_under_names_that_stay_text),
		cmocka_unit_test(surplus_units_share_a_name_until_others_have_left),
	};

	return cmocka_run_group_tests_name("unit_times", tests, NULL, NULL);
}
