#include "profile/prune.h"

#include "profile/merge.h"
#include "sample_profiles.h"

static size_t count_samples(const struct profile *profile)
{
	size_t count;

	profile_get_samples(profile, &count);
	return count;
}

/* Keeps comm and state, so that there are 15 sets of labels at most. */
static struct profile *draw_profile(size_t count)
{
	scoped(profile) *drawn = sample_random_profile(count);
	struct profile *profile = profile_new();
	uint32_t kept = LABEL_BIT(LABEL_COMM) | LABEL_BIT(LABEL_STATE);

	profile_merge(profile, drawn, &(struct selection){ .dropped_labels = ~kept });
	return profile;
}

static void assert_folded(const struct profile *profile, const char *expected)
{
	auto_free char *text = sample_folded(profile);

	assert_string_equal(text, expected);
}

static void the_lightest_stacks_fold_into_their_callers(void **state)
{
	scoped(profile) *profile = profile_new();

	(void)state;
	sample_add(profile, "main hot", "comm=a", 100);
	sample_add(profile, "main parse warm", "comm=a", 20);
	sample_add(profile, "main parse cool deep", "comm=a", 2);
	sample_add(profile, "main parse cold", "comm=a", 1);

	struct pruning pruning = profile_prune(&profile, NULL, 3);

	assert_int_equal(pruning.moved_ns, 3);
	assert_int_equal(pruning.total_ns, 123);
	assert_folded(profile, "a;main;hot 100\na;main;parse 3\na;main;parse;warm 20\n");
	profile_prune(&profile, NULL, 2);
	assert_folded(profile, "a;main;hot 100\na;main;parse 23\n");
	profile_prune(&profile, NULL, 1);
	assert_folded(profile, "a;main 123\n");
}

static void places_in_one_function_fold_into_it_before_its_caller(void **state)
{
	scoped(profile) *profile = profile_new();
	struct label_set labels = { .values[LABEL_COMM] = profile_intern_string(profile, "a") };
	uint32_t stack[] = { profile_intern_gap(profile, "loop"),
			     profile_intern_gap(profile, "main") };
	struct profile_line line = *profile_get_lines(profile, stack[0], &(size_t){ 0 });

	(void)state;
	for (line.line = 1; line.line <= 10; line.line++) {
		stack[0] = profile_intern_location(
			profile, &(struct profile_location){ .address = line.line }, &line, 1);
		profile_add(profile, profile_intern_stack(profile, stack, 2), &labels, 1, 1);
	}
	profile_prune(&profile, NULL, 1);
	assert_int_equal(count_samples(profile), 1);
	assert_folded(profile, "a;main;loop 10\n");
}

/* Returns the weight of the lines of @folded that are @stack or lie below it. */
static int64_t weight_under(const char *folded, const char *stack, size_t length)
{
	int64_t weight = 0;

	for (const char *line = folded; *line; line = strchr(line, '\n') + 1)
		if (strncmp(line, stack, length) == 0 && strchr("; ", line[length]))
			weight += strtoll(strchr(line, ' '), NULL, 10);
	return weight;
}

static void the_limit_is_met_exactly_and_weight_moves_only_to_callers(void **state)
{
	(void)state;
	for (unsigned seed = 1; seed <= 40; seed++) {
		srandom(seed);

		scoped(profile) *profile = draw_profile(random() % 200);
		size_t limit = 1 + random() % (seed % 2 ? 100 : 10), count = count_samples(profile);
		int64_t total_ns = sample_weight(profile, 0, NULL);
		int64_t blocked_ns = sample_weight(profile, LABEL_STATE, "blocked");
		auto_free char *before = sample_folded(profile);
		struct pruning pruning = profile_prune(&profile, NULL, limit);
		auto_free char *after = sample_folded(profile);

		assert_int_equal(count_samples(profile), count < limit ? count : limit);
		assert_int_equal(sample_weight(profile, 0, NULL), total_ns);
		assert_false(limit >= 30 && pruning.has_mixed_labels);
		if (!pruning.has_mixed_labels)
			assert_int_equal(sample_weight(profile, LABEL_STATE, "blocked"),
					 blocked_ns);
		for (const char *line = after; *line; line = strchr(line, '\n') + 1) {
			size_t length = strcspn(line, " ");

			if (line[length - 1] != ']')
				assert_true(weight_under(after, line, length) <=
					    weight_under(before, line, length));
		}
	}
}

static void a_profile_and_its_base_fold_at_the_same_functions(void **state)
{
	scoped(profile) *profile = profile_new();
	scoped(profile) *base = profile_new();

	(void)state;
	sample_add(profile, "main@/new grew@/new", "comm=a pid=2", 100);
	sample_add(profile, "main@/new shrank@/new", "comm=a pid=2", 1);
	sample_add(profile, "main@/new same@/new", "comm=a pid=2", 5);
	sample_add(base, "main@/old tiny@/old", "comm=a pid=1", 3);
	sample_add(base, "main@/old same@/old", "comm=a pid=1", 5);
	sample_add(base, "main@/old shrank@/old", "comm=a pid=1", 100);
	sample_add(base, "main@/old grew@/old", "comm=a pid=1", 1);
	profile_prune(&profile, &base, 3);
	assert_folded(profile, "a;main 5\na;main;grew 100\na;main;shrank 1\n");
	assert_folded(base, "a;main 8\na;main;grew 1\na;main;shrank 100\n");
}

static void folding_makes_no_difference_between_equal_profiles(void **state)
{
	(void)state;
	for (unsigned seed = 1; seed <= 20; seed++) {
		srandom(seed);

		scoped(profile) *profile = sample_random_profile(150);

		srandom(seed);

		scoped(profile) *base = draw_profile(150);

		profile_prune(&profile, &base, 1 + random() % 100);

		auto_free char *text = sample_folded(base);

		assert_folded(profile, text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_lightest_stacks_fold_into_their_callers),
		cmocka_unit_test(places_in_one_function_fold_into_it_before_its_caller),
		cmocka_unit_test(the_limit_is_met_exactly_and_weight_moves_only_to_callers),
		cmocka_unit_test(a_profile_and_its_base_fold_at_the_same_functions),
		cmocka_unit_test(folding_makes_no_difference_between_equal_profiles),
	};

	return cmocka_run_group_tests_name("prune", tests, NULL, NULL);
}
