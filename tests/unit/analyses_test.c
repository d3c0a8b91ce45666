/* Totals, calls and the call tree, against sums that are taken from the folded text. */
#include <glib.h>

#include "sample_profiles.h"
#include "server/analysis/call_tree.h"
#include "server/analysis/calls.h"
#include "server/analysis/totals.h"

enum {
	SEEDS = 8,
	SAMPLES = 60
};

/* Returns the weight of the lines that match @pattern, each written as ";comm;root;…;leaf;". */
static int64_t weigh(const struct profile *profile, const char *pattern)
{
	auto_free char *folded = sample_folded(profile);
	int64_t weight = 0;

	for (char *rest = folded; *rest;) {
		auto_free char *line = xasprintf(";%s;", strsep(&rest, " "));
		int64_t line_weight = strtoll(strsep(&rest, "\n"), NULL, 10);

		weight += g_pattern_match_simple(pattern, line) ? line_weight : 0;
	}
	return weight;
}

struct pair {
	struct profile *profile, *base;
	struct frames *frames;
};

static struct pair draw_pair(unsigned seed, bool starts_with_process)
{
	struct pair pair;

	srandom(seed);
	pair.profile = sample_random_profile(SAMPLES);
	pair.base = sample_random_profile(SAMPLES);
	pair.frames = frames_new(
		pair.profile,
		&(struct frames_options){ pair.base, .starts_with_process = starts_with_process });
	return pair;
}

static void pair_clear(struct pair *pair)
{
	frames_free(pair->frames);
	profile_free(pair->profile);
	profile_free(pair->base);
}

static void assert_weighs(const struct pair *pair, struct weight weight, const char *format,
			  const char *first, const char *second)
{
	auto_free char *pattern = xasprintf(format, first, second);

	assert_int_equal(weight.value, weigh(pair->profile, pattern));
	assert_int_equal(weight.base, weigh(pair->base, pattern));
}

static const char *name_of(const struct pair *pair, uint32_t frame)
{
	return frames_get(pair->frames, frame)->name;
}

static void recursion_counts_once_in_totals_and_calls(void **state)
{
	(void)state;
	for (unsigned seed = 1; seed <= SEEDS; seed++) {
		struct pair pair = draw_pair(seed, false);
		size_t count;
		auto_free struct total *totals = totals_list(pair.frames, TOTALS_BY_SELF, &count);
		bool is_chosen[7] = { false };

		assert_int_equal(count, 6);
		for (size_t i = 0; i < count; i++) {
			const char *name = name_of(&pair, totals[i].frame);

			assert_weighs(&pair, totals[i].total, "*;%s;*", name, NULL);
			assert_weighs(&pair, totals[i].self, "*;%s;", name, NULL);
			assert_true(!i || weight_compare(totals[i - 1].self, totals[i].self) <= 0);
			is_chosen[totals[i].frame] = true;
		}

		auto_free struct call *calls =
			calls_list(pair.frames, is_chosen, CALLS_AROUND, &count);

		assert_int_equal(count, 6 * 5);
		for (size_t i = 0; i < count; i++)
			assert_weighs(&pair, calls[i].weight, "*;%s;%s;*",
				      name_of(&pair, calls[i].caller),
				      name_of(&pair, calls[i].callee));
		pair_clear(&pair);
	}
}

/* Returns the index after the subtree. */
static uint32_t check_subtree(const struct pair *pair, const struct call_node *nodes,
			      uint32_t index, const char *path)
{
	const struct call_node *node = &nodes[index];
	struct weight sum = node->self;
	uint32_t next = index + 1;

	assert_weighs(pair, node->total, "%s*", path, NULL);
	assert_weighs(pair, node->self, "%s", path, NULL);
	assert_int_equal(node->omitted_count != 0, weight_size(node->omitted) != 0);
	weight_add(&sum, node->omitted);
	for (uint32_t child = node->first_child; child; child = nodes[child].next_sibling) {
		auto_free char *longer =
			xasprintf("%s%s;", path, name_of(pair, nodes[child].frame));

		assert_int_equal(child, next);
		assert_int_equal(nodes[child].parent, index);
		assert_int_equal(nodes[child].depth, node->depth + 1);
		weight_add(&sum, nodes[child].total);
		next = check_subtree(pair, nodes, child, longer);
	}
	assert_memory_equal(&sum, &node->total, sizeof(sum));
	return next;
}

static void a_tree_that_is_cut_short_keeps_its_heaviest_nodes_and_its_total(void **state)
{
	(void)state;
	for (unsigned seed = 1; seed <= SEEDS; seed++) {
		struct pair pair = draw_pair(seed, true);
		struct call_tree_options options = { .max_nodes = 7 * seed,
						     .sorts_by_name = seed % 2 };
		size_t count, whole_count, heavier = 0;
		auto_free struct call_node *nodes = call_tree_list(pair.frames, &options, &count);
		auto_free struct call_node *whole =
			call_tree_list(pair.frames, &(struct call_tree_options){ 0 }, &whole_count);
		int64_t lightest = INT64_MAX;

		assert_int_equal(count, options.max_nodes);
		assert_int_equal(check_subtree(&pair, nodes, 0, ";"), count);
		for (size_t i = 0; i < count; i++)
			lightest = MIN(lightest, weight_size(nodes[i].total));
		for (size_t i = 0; i < whole_count; i++) {
			assert_int_equal(whole[i].omitted_count, 0);
			heavier += weight_size(whole[i].total) > lightest;
		}
		assert_in_range(heavier, 1, count - 1);
		pair_clear(&pair);
	}
}

static void calls_among_a_few_frames_pass_through_the_others(void **state)
{
	scoped(profile) *profile = profile_new();

	(void)state;
	sample_add(profile, "a x b", "", 4);
	sample_add(profile, "a c", "", 2);
	sample_add(profile, "a x c", "", 1);

	scoped(frames) *frames = frames_new(profile, &(struct frames_options){ 0 });
	bool is_chosen[] = { false, true, true, true, true };
	size_t count;

	is_chosen[frames_find(frames, "x")] = false;

	auto_free struct call *calls = calls_list(frames, is_chosen, CALLS_AMONG, &count);

	assert_int_equal(count, 2);
	assert_true(calls[0].callee == frames_find(frames, "b") && calls[0].is_indirect);
	assert_true(calls[1].weight.value == 3 && !calls[1].is_indirect);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(recursion_counts_once_in_totals_and_calls),
		cmocka_unit_test(a_tree_that_is_cut_short_keeps_its_heaviest_nodes_and_its_total),
		cmocka_unit_test(calls_among_a_few_frames_pass_through_the_others),
	};

	return cmocka_run_group_tests_name("analyses", tests, NULL, NULL);
}
