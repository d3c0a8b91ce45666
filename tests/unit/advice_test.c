#include "server/render/advice.h"

#include "sample_profiles.h"

static void advice_is_for_the_stacks_that_it_would_help(void **state)
{
	scoped(profile) *profile = profile_new();

	(void)state;
	sample_add(profile, "main@/java ?[anon]@[jvm] ?[anon]@[jvm]", "", 100);
	/* The flag has been given: some names are there. */
	sample_add(profile, "main@/node run@[node] ?[anon]@[node]", "", 299);
	sample_add(profile, "main@/node ?[anon]@[node] fork@/libc.so", "", 1);
	sample_add(profile, "[truncated] a.B.c@[jvm] write@/libc.so", "", 200);
	sample_add(profile, "[truncated] main@/java a.B.c@[jvm]", "", 400);
	advice_add_comments(profile);

	auto_free char *text = sample_comments(profile);

	assert_contains(text, "10.00% of the weight has Java frames without names: they need");
	assert_contains(text, "20.00% of the weight has stacks that end in Java code");
	assert_null(strstr(text, "node"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(advice_is_for_the_stacks_that_it_would_help),
	};

	return cmocka_run_group_tests_name("advice", tests, NULL, NULL);
}
