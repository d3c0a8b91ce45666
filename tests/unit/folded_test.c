#include "sample_profiles.h"

static void equal_lines_join_and_names_stay_on_their_line(void **state)
{
	scoped(profile) *profile = profile_new();

	(void)state;
	sample_add(profile, "main@/a b;c\n\033[0m\xff@/a", "comm=x;y tid=1", 1);
	sample_add(profile, "main@/b b;c\r\033[0m\xff@/b", "comm=x;y tid=2", 2);
	sample_add(profile, "main@/a weightless@/a", "comm=x;y", 0);

	auto_free char *text = sample_folded(profile);

	assert_string_equal(text, "x:y;main;b:c??[0m\ufffd 3\n");
}

static void inlined_functions_follow_their_callers(void **state)
{
	scoped(profile) *profile = profile_new();
	struct profile_line lines[2] = { 0 };

	(void)state;
	for (int i = 0; i < 2; i++) {
		struct profile_function function = { .name = profile_intern_string(
							     profile, i ? "outer" : "inner") };

		lines[i].function = profile_intern_function(profile, &function);
	}

	uint32_t stack[] = { profile_intern_location(profile, &(struct profile_location){ 0 },
						     lines, 2),
			     profile_intern_gap(profile, PROFILE_TRUNCATED) };

	profile_add(profile, profile_intern_stack(profile, stack, 2), &(struct label_set){ 0 }, 1,
		    9);

	auto_free char *text = sample_folded(profile);

	assert_string_equal(text, "[unknown];[truncated];outer;inner 9\n");
}

static void lines_are_distinct_and_sorted_and_add_up(void **state)
{
	(void)state;
	for (unsigned seed = 1; seed <= 10; seed++) {
		srandom(seed);

		scoped(profile) *profile = sample_random_profile(1000);
		auto_free char *text = sample_folded(profile);
		const char *previous = "";
		int64_t total_ns = 0;

		for (char *rest = text; *rest;) {
			const char *stack = strsep(&rest, " ");

			assert_true(strcmp(previous, stack) < 0);
			previous = stack;
			total_ns += strtoll(strsep(&rest, "\n"), NULL, 10);
		}
		assert_int_equal(total_ns, sample_weight(profile, 0, NULL));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_lines_join_and_names_stay_on_their_line),
		cmocka_unit_test(inlined_functions_follow_their_callers),
		cmocka_unit_test(lines_are_distinct_and_sorted_and_add_up),
	};

	return cmocka_run_group_tests_name("folded", tests, NULL, NULL);
}
