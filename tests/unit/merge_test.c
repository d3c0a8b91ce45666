#include "profile/merge.h"

#include "sample_profiles.h"

static struct profile *select_from(const struct profile *profile, struct selection *selection)
{
	struct profile *selected = profile_new();

	profile_merge(selected, profile, selection);
	selection_clear(selection);
	return selected;
}

static void merging_keeps_totals_in_either_order(void **state)
{
	(void)state;
	for (unsigned seed = 1; seed <= 20; seed++) {
		srandom(seed);

		scoped(profile) *a = sample_random_profile(random() % 200);
		scoped(profile) *b = sample_random_profile(random() % 200);
		scoped(profile) *ab = select_from(a, &(struct selection){ 0 });
		scoped(profile) *ba = select_from(b, &(struct selection){ 0 });

		profile_merge(ab, b, &(struct selection){ 0 });
		profile_merge(ba, a, &(struct selection){ 0 });

		auto_free char *ab_text = sample_folded(ab), *ba_text = sample_folded(ba);

		assert_string_equal(ab_text, ba_text);
		assert_int_equal(sample_weight(ab, 0, NULL),
				 sample_weight(a, 0, NULL) + sample_weight(b, 0, NULL));
		assert_int_equal(sample_weight(ab, LABEL_CPU, "0"),
				 sample_weight(a, LABEL_CPU, "0") +
					 sample_weight(b, LABEL_CPU, "0"));
	}
}

static void selecting_before_or_after_merging_gives_the_same(void **state)
{
	(void)state;
	for (unsigned seed = 1; seed <= 20; seed++) {
		srandom(seed);

		struct selection selection = { .type = &profile_types[seed % 3],
					       .dropped_labels =
						       random() & ~LABEL_BIT(LABEL_COMM) };
		scoped(profile) *whole = profile_new();
		scoped(profile) *sum_of_selected = profile_new();

		selection_add_filter(&selection, LABEL_PID, seed % 2, "1");
		for (int i = 0; i < 3; i++) {
			scoped(profile) *part = sample_random_profile(100);

			profile_merge(whole, part, &(struct selection){ 0 });
			profile_merge(sum_of_selected, part, &selection);
		}

		scoped(profile) *selected = select_from(whole, &selection);
		auto_free char *before = sample_folded(sum_of_selected),
			       *after = sample_folded(selected);

		assert_true(*before);
		assert_string_equal(before, after);
		for (int table = 0; table < PROFILE_TABLES; table++)
			assert_int_equal(profile_count(sum_of_selected, table),
					 profile_count(selected, table));
	}
}

static void a_filter_and_its_opposite_split_the_total(void **state)
{
	static const enum label_key keys[] = { LABEL_PID, LABEL_TID, LABEL_CPU, LABEL_COMM,
					       LABEL_STATE };

	(void)state;
	for (unsigned seed = 1; seed <= 50; seed++) {
		srandom(seed);

		scoped(profile) *profile = sample_random_profile(100);
		enum label_key key = keys[seed % COUNT_OF(keys)];
		size_t count;
		const struct profile_sample *samples = profile_get_samples(profile, &count);
		const char *label = sample_label(profile, &samples[random() % count], key);
		auto_free char *value = xstrdup(*label ? label : "0");
		struct selection with = { 0 }, without = { 0 };

		assert_int_equal(selection_add_filter(&with, key, false, value), 0);
		assert_int_equal(selection_add_filter(&without, key, true, value), 0);

		scoped(profile) *kept = select_from(profile, &with);
		scoped(profile) *rest = select_from(profile, &without);

		assert_int_equal(sample_weight(kept, 0, NULL), sample_weight(profile, key, value));
		assert_int_equal(sample_weight(kept, 0, NULL) + sample_weight(rest, 0, NULL),
				 sample_weight(profile, 0, NULL));
	}
}

static void filters_on_one_label_are_or_and_on_two_are_and(void **state)
{
	scoped(profile) *profile = profile_new();
	struct selection selection = { .type = profile_type_find("offcpu") };

	(void)state;
	sample_add(profile, "f", "comm=a container_id=abc1 state=blocked", 1);
	sample_add(profile, "f", "comm=b container_id=abc2 state=runnable", 2);
	sample_add(profile, "f", "comm=b container_id=abc2 state=running", 4);
	sample_add(profile, "f", "comm=b container_id=dabc state=blocked", 8);
	sample_add(profile, "f", "comm=b state=blocked", 16);
	sample_add(profile, "unwanted", "comm=ab container_id=abc1 state=blocked", 32);
	selection_add_filter(&selection, LABEL_COMM, false, "a");
	selection_add_filter(&selection, LABEL_COMM, false, "b");
	selection_add_filter(&selection, LABEL_CONTAINER_ID, false, "abc");

	scoped(profile) *selected = select_from(profile, &selection);

	assert_int_equal(sample_weight(selected, 0, NULL), 3);
	assert_int_equal(profile_count(selected, PROFILE_FUNCTIONS), 1);
}

static void filters_see_dropped_labels_and_equal_samples_join(void **state)
{
	scoped(profile) *profile = profile_new();
	struct selection selection = { .dropped_labels = LABEL_BIT(LABEL_TID) };
	size_t count;

	(void)state;
	sample_add(profile, "f", "tid=1", 1);
	sample_add(profile, "f", "tid=2", 2);
	sample_add(profile, "f", "tid=3", 4);
	selection_add_filter(&selection, LABEL_TID, true, "2");

	scoped(profile) *selected = select_from(profile, &selection);
	const struct profile_sample *sample = profile_get_samples(selected, &count);

	assert_int_equal(count, 1);
	assert_int_equal(sample->count, 2);
	assert_int_equal(sample->weight, 5);
}

static void light_stacks_fold_into_their_callers_within_each_state(void **state)
{
	scoped(profile) *profile = profile_new();

	(void)state;
	sample_add(profile, "main wait", "comm=a state=blocked", 1000000000);
	sample_add(profile, "main hot", "comm=a state=running", 10000);
	sample_add(profile, "main rare", "comm=a state=running", 1);

	scoped(profile) *folded = select_from(profile, &(struct selection){ .light_depth = 1 });
	auto_free char *text = sample_folded(folded);

	assert_string_equal(text, "a;main 1\na;main;hot 10000\na;main;wait 1000000000\n");
}

static void a_merged_range_covers_both_at_the_worse_precision(void **state)
{
	scoped(profile) *sum = profile_new();
	scoped(profile) *part = profile_new();

	(void)state;
	*profile_range(part) = (struct profile_range){ 100, 10, 7, .sampled_below_ns = 5 };
	profile_merge(sum, part, &(struct selection){ 0 });
	*profile_range(part) = (struct profile_range){ 110, 20, 7, .sampled_below_ns = 0 };
	profile_merge(sum, part, &(struct selection){ 0 });
	assert_int_equal(profile_range(sum)->start_unix_ns, 100);
	assert_int_equal(profile_range(sum)->duration_ns, 30);
	assert_int_equal(profile_range(sum)->period_ns, 7);
	assert_int_equal(profile_range(sum)->sampled_below_ns, 5);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(merging_keeps_totals_in_either_order),
		cmocka_unit_test(selecting_before_or_after_merging_gives_the_same),
		cmocka_unit_test(a_filter_and_its_opposite_split_the_total),
		cmocka_unit_test(filters_on_one_label_are_or_and_on_two_are_and),
		cmocka_unit_test(filters_see_dropped_labels_and_equal_samples_join),
		cmocka_unit_test(light_stacks_fold_into_their_callers_within_each_state),
		cmocka_unit_test(a_merged_range_covers_both_at_the_worse_precision),
	};

	return cmocka_run_group_tests_name("merge", tests, NULL, NULL);
}
