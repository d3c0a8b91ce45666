#include "profile/segment.h"

#include "sample_profiles.h"

#define DEEP_STACK "a b c d e f g h i j k l m n o p q r s t"

static void add_ever_new_stacks(struct profile *profile, const char *labels)
{
	for (int i = 0; i < 4000; i++) {
		auto_free char *stack = xasprintf(DEEP_STACK " %s_%d", labels, i);

		sample_add(profile, stack, labels, 1000);
	}
}

static void processes_with_ever_new_stacks_shed_before_their_neighbours(void **state)
{
	static const char *const crowders[] = { "pid=1", "pid=2" };

	(void)state;
	for (size_t count = 1; count <= COUNT_OF(crowders); count++) {
		struct segment segment = { .profile = profile_new() };

		for (size_t i = 0; i < count; i++)
			add_ever_new_stacks(segment.profile, crowders[i]);
		sample_add(segment.profile, DEEP_STACK " light_leaf", "pid=9 tid=10 cpu=1", 1);

		size_t limit_bytes = profile_size_bytes(segment.profile) / 8;

		assert_true(segments_shed(&(segment_list){ &segment, 1, 0 }, limit_bytes));

		auto_free char *folded = sample_folded(segment.profile);

		assert_true(profile_size_bytes(segment.profile) <= limit_bytes);
		assert_true(profile_get_range(segment.profile)->has_shed_frames);
		assert_contains(folded, "t;light_leaf 1\n");
		assert_int_equal(sample_weight(segment.profile, LABEL_TID, "10"), 1);
		assert_int_equal(sample_weight(segment.profile, LABEL_PID, "1"), 4000 * 1000);
		profile_free(segment.profile);
	}
}

static void a_process_whose_stalls_hold_its_stacks_sheds_before_its_neighbour(void **state)
{
	struct segment segment = { .profile = profile_new() };
	size_t count;

	(void)state;
	add_ever_new_stacks(segment.profile, "pid=1");

	const struct profile_sample *samples = profile_get_samples(segment.profile, &count);

	for (size_t i = 0; i < count; i++)
		profile_add_stall(segment.profile, PROFILE_STALLS,
				  &(struct profile_stall){ .duration_ns = STALL_MIN_NS,
							   .stack = samples[i].stack,
							   .labels = samples[i].labels });
	sample_add(segment.profile, DEEP_STACK " light_leaf", "pid=9 tid=10", 1);
	segments_shed(&(segment_list){ &segment, 1, 0 }, profile_size_bytes(segment.profile) / 3);

	auto_free char *folded = sample_folded(segment.profile);

	assert_contains(folded, "t;light_leaf 1\n");
	assert_int_equal(sample_weight(segment.profile, LABEL_TID, "10"), 1);
	assert_int_equal(sample_weight(segment.profile, LABEL_PID, "1"), 4000 * 1000);
	profile_free(segment.profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(processes_with_ever_new_stacks_shed_before_their_neighbours),
		cmocka_unit_test(a_process_whose_stalls_hold_its_stacks_sheds_before_its_neighbour),
	};

	return cmocka_run_group_tests_name("segment", tests, NULL, NULL);
}
