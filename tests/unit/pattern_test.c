#include "profile/pattern.h"

#include "base/interrupt.h"
#include "sample_profiles.h"

static struct pattern *compile(const char *text)
{
	auto_buffer why = { 0 };
	struct pattern *pattern = pattern_new(text, &why);

	assert_non_null(pattern);
	return pattern;
}

static struct profile *profile_of_zeroes(int count, int length)
{
	struct profile *profile = profile_new();

	for (int i = 0; i < count; i++) {
		auto_free char *name = xasprintf("%0*d_%d", length, 0, i);

		sample_add(profile, name, "state=running", 1);
	}
	return profile;
}

static bool count_check(void *left)
{
	return --*(int *)left <= 0;
}

/* Each of its few steps reads the rest of the name. */
static void matching_stops_within_a_name(void **state)
{
	scoped(pattern) *pattern = compile("0(?=[^x]*+x)");
	scoped(profile) *profile = profile_of_zeroes(1, 100000);
	int checks = 2;

	(void)state;
	interrupt_begin(count_check, &checks);
	assert_null(pattern_match_stacks(pattern, profile));
	assert_true(interrupt_end());
}

static void a_pattern_that_is_interrupted_again_and_again_ends_with_the_right_answer(void **state)
{
	scoped(pattern) *pattern = compile("^(0+)+\\d[a-z]|_7$");
	scoped(profile) *profile = profile_of_zeroes(200, 14);
	auto_free bool *matches = NULL;
	int tries = 0;

	(void)state;
	while (!matches) {
		int checks = 20;

		assert_true(++tries <= 200);
		interrupt_begin(count_check, &checks);
		matches = pattern_match_stacks(pattern, profile);
		assert_int_equal(interrupt_end(), !matches);
	}
	assert_true(tries > 1);
	for (uint32_t id = 1; id <= 200; id++)
		assert_int_equal(matches[id], id == 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(matching_stops_within_a_name),
		cmocka_unit_test(
			a_pattern_that_is_interrupted_again_and_again_ends_with_the_right_answer),
	};

	return cmocka_run_group_tests_name("pattern", tests, NULL, NULL);
}
