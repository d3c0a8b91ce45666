#include "profile/shedding.h"

#include "profile/merge.h"
#include "sample_profiles.h"
#include "server/store/levels.h"

static struct profile *shed(const struct profile *profile, enum shed_step step)
{
	struct profile *left = profile_new();

	profile_merge(left, profile, &shed_steps[step]);
	return left;
}

static size_t count_samples(const struct profile *profile)
{
	size_t count;

	profile_get_samples(profile, &count);
	return count;
}

static void each_step_keeps_the_totals_and_brings_nothing_back(void **state)
{
	static const char *const states[] = { "running", "runnable", "blocked" };

	(void)state;
	for (unsigned seed = 1; seed <= 20; seed++) {
		srandom(seed);

		scoped(profile) *whole = sample_random_profile(random() % 1500);
		size_t count = count_samples(whole);

		for (enum shed_step step = SHED_CPU; step < SHED_STEPS; step++) {
			scoped(profile) *left = shed(whole, step);

			assert_false(shed_steps[step - 1].dropped_labels &
				     ~shed_steps[step].dropped_labels);
			assert_true(count_samples(left) <= count);
			count = count_samples(left);
			for (size_t i = 0; i < COUNT_OF(states); i++)
				assert_int_equal(sample_weight(left, LABEL_STATE, states[i]),
						 sample_weight(whole, LABEL_STATE, states[i]));
		}
		assert_true(count <= COUNT_OF(states));
	}
}

static void a_stored_level_keeps_its_meaning(void **state)
{
	const uint32_t tid = LABEL_BIT(LABEL_CPU) | LABEL_BIT(LABEL_TID);
	const uint32_t thread = tid | LABEL_BIT(LABEL_THREAD);
	const uint32_t pid = thread | LABEL_BIT(LABEL_PID) | LABEL_BIT(LABEL_WAKER_PID);
	const uint32_t lacking[LEVEL_COUNT] = { 0, tid, thread, thread, pid, pid, pid, pid };

	(void)state;
	for (size_t level = 0; level < LEVEL_COUNT; level++)
		assert_int_equal(level_dropped_labels(&levels[level]), lacking[level]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_step_keeps_the_totals_and_brings_nothing_back),
		cmocka_unit_test(a_stored_level_keeps_its_meaning),
	};

	return cmocka_run_group_tests_name("shedding", tests, NULL, NULL);
}
