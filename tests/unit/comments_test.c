#include "server/render/comments.h"

#include "base/clock.h"
#include "profile/lost.h"
#include "sample_profiles.h"

/* Frees @profile. */
static char *comment_on(struct profile *profile, const char *type, const char *comm)
{
	struct selection selection = { .type = profile_type_find(type) };

	if (comm)
		selection_add_filter(&selection, LABEL_COMM, false, comm);
	comments_add(profile, &selection, true);

	char *text = sample_comments(profile);

	selection_clear(&selection);
	profile_free(profile);
	return text;
}

static void a_whole_profile_states_only_its_range_and_precision(void **state)
{
	struct profile *profile = profile_new();

	(void)state;
	*profile_range(profile) = (struct profile_range){ 1000000000 * NS_PER_S, 2500 * NS_PER_MS,
							  .sampled_below_ns = 250 * NS_PER_US };
	sample_add(profile, "main@/a", "", 1);

	auto_free char *text = comment_on(profile, "wall", NULL);

	assert_string_equal(
		text, "Covers 2001-09-09T01:46:40.000Z to 2001-09-09T01:46:42.500Z (2.500 s).\n"
		      "Waits shorter than 0.25 ms were sampled; longer ones are exact.\n");
}

static void holes_are_weighed_once_for_each_sample(void **state)
{
	struct profile *profile = profile_new();

	(void)state;
	sample_add(profile, "main@/a ?x@/small.so", "", 5);
	sample_add(profile, "[truncated] ?x@/big.so ?y@/big.so", "", 30);
	sample_add(profile, "[lost]", "", 15);
	sample_add(profile, "main@/a named@/big.so", "", 50);

	auto_free char *text = comment_on(profile, "cpu", NULL);

	assert_contains(text, "30.00% of the weight is under [truncated]");
	assert_contains(text, "15.00% of the weight is under [lost]");
	assert_contains(
		text,
		"30.00% of the weight has frames without symbols in /big.so.\n"
		"5.00% of the weight has frames without symbols in /small.so.\nTo get symbols");
}

static void each_cause_of_a_loss_has_its_sentence_and_only_one_advises_memory(void **state)
{
	(void)state;
	for (enum loss cause = 0; cause < LOSS_COUNT; cause++) {
		struct profile *profile = profile_new();

		sample_add(profile, "main", "", 3);
		profile_add(profile, lost_intern_stack(profile, cause), &(struct label_set){ 0 }, 1,
			    1);

		auto_free char *text = comment_on(profile, "cpu", NULL);
		auto_free char *sentence = xasprintf("25.00%% of the weight is under [lost]: %s.",
						     lost_explain(cause));

		assert_contains(text, sentence);
		assert_string_not_equal(lost_explain(cause), lost_explain(LOSS_COUNT));
		assert_int_equal(strstr(text, "--max-memory") != NULL, cause == LOSS_NO_MEMORY);
	}
}

static void a_file_that_could_not_be_read_is_not_said_to_lack_symbols(void **state)
{
	struct profile *profile = profile_new();

	(void)state;
	sample_add(profile, "??f@/gone.so", "", 1);

	auto_free char *text = comment_on(profile, "cpu", NULL);

	assert_contains(text, "whose names could not be read in /gone.so.\nNames cannot be read");
	assert_null(strstr(text, "To get symbols"));
}

static void only_the_heaviest_files_are_listed(void **state)
{
	struct profile *profile = profile_new();

	(void)state;
	for (int i = 1; i <= 13; i++) {
		auto_free char *stack = xasprintf("?f@/%d.so", i);

		sample_add(profile, stack, "", i);
	}

	auto_free char *text = comment_on(profile, "cpu", NULL);

	assert_contains(text, "in /4.so.\nOther files that lack symbols, with less weight: 3.");
}

static void filters_that_match_nothing_are_said_to(void **state)
{
	auto_free char *text = comment_on(profile_new(), "cpu", "redis-benchmarking");

	(void)state;
	assert_contains(text, "The filters match nothing");
	assert_contains(text, "try comm=redis-benchmark.");
}

/* A thread can run between two ticks. */
static void an_empty_profile_does_not_claim_that_nothing_ran(void **state)
{
	auto_free char *text = comment_on(profile_new(), "cpu", NULL);

	(void)state;
	assert_contains(text, "The threads in scope have no cpu samples");
}

static void shed_detail_is_named_and_totals_are_promised_only_where_true(void **state)
{
	struct profile *profiles[] = { profile_new(), profile_new() };

	(void)state;
	profile_range(profiles[0])->shed_labels = LABEL_BIT(LABEL_TID) | LABEL_BIT(LABEL_CPU);
	profile_range(profiles[1])->shed_labels = LABEL_BIT(LABEL_COMM);

	auto_free char *whole = comment_on(profiles[0], "cpu", "a");
	auto_free char *blind = comment_on(profiles[1], "cpu", "a");

	assert_contains(whole, "lost the labels tid, cpu. Totals are unchanged.");
	assert_contains(blind, "lost the labels comm. The filters could not see");
}

static void a_range_without_history_claims_no_precision(void **state)
{
	struct profile *profile = profile_new();

	(void)state;
	profile_range(profile)->past.asked_to_unix_ns = NS_PER_S;

	auto_free char *text = comment_on(profile, "wall", NULL);

	assert_contains(text, "Covers nothing");
	assert_null(strstr(text, "exact"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_whole_profile_states_only_its_range_and_precision),
		cmocka_unit_test(holes_are_weighed_once_for_each_sample),
		cmocka_unit_test(each_cause_of_a_loss_has_its_sentence_and_only_one_advises_memory),
		cmocka_unit_test(a_file_that_could_not_be_read_is_not_said_to_lack_symbols),
		cmocka_unit_test(only_the_heaviest_files_are_listed),
		cmocka_unit_test(filters_that_match_nothing_are_said_to),
		cmocka_unit_test(an_empty_profile_does_not_claim_that_nothing_ran),
		cmocka_unit_test(shed_detail_is_named_and_totals_are_promised_only_where_true),
		cmocka_unit_test(a_range_without_history_claims_no_precision),
	};

	return cmocka_run_group_tests_name("comments", tests, NULL, NULL);
}
