#include "profile/fold.h"

#include <sys/param.h>

#include "unit.h"

enum {
	MAX_PATHS = 120,
	MAX_DEPTH = 8,
	ROUNDS = 300,
};

/* By the ID of a path: a letter for each step. */
static char texts[MAX_PATHS][MAX_DEPTH + 1];

static int compare_texts(void *context, const struct fold_path *a, const struct fold_path *b,
			 uint32_t *shared_depth)
{
	(void)context;
	*shared_depth = 0;
	while (*shared_depth < a->depth &&
	       texts[a->id][*shared_depth] == texts[b->id][*shared_depth])
		++*shared_depth;
	return strcmp(texts[a->id], texts[b->id]);
}

static struct fold draw_fold(unsigned seed)
{
	srandom(seed);

	struct fold fold = { .compare = compare_texts,
			     .root_depth = 1 + seed % 2,
			     .max_paths = SIZE_MAX };
	uint32_t count = random() % MAX_PATHS;

	memset(texts, 0, sizeof(texts));
	for (uint32_t id = 0; id < count; id++) {
		uint32_t depth = fold.root_depth + random() % (MAX_DEPTH - 1);
		double weight = (double)(random() % (1 << random() % 10));

		for (uint32_t i = 0; i < depth; i++)
			texts[id][i] = (char)('a' + random() % 3);
		array_push(&fold.paths, (struct fold_path){ weight, .group = texts[id][0],
							    .depth = depth, .id = id });
	}
	return fold;
}

static bool starts_alike(const struct fold_path *a, const struct fold_path *b, uint32_t depth)
{
	return strncmp(texts[a->id], texts[b->id], depth) == 0;
}

/* The slow way: at each depth, from the deepest on, what is too light there loses a step. */
static void fold_step_by_step(const struct fold *fold, uint32_t *depths)
{
	array_foreach(path, &fold->paths)
		depths[path->id] = path->depth;
	for (uint32_t depth = MAX_DEPTH; depth > fold->root_depth; depth--) {
		double weights[MAX_PATHS] = { 0 };

		array_foreach(path, &fold->paths)
			array_foreach(other, &fold->paths)
				if (depths[other->id] == depth && starts_alike(path, other, depth))
					weights[path->id] += other->weight;
		array_foreach(path, &fold->paths)
			if (depths[path->id] == depth && weights[path->id] < fold->min_weight)
				depths[path->id]--;
	}
}

static void a_light_path_folds_until_it_is_heavy_and_no_further(void **state)
{
	(void)state;
	for (unsigned seed = 1; seed <= ROUNDS; seed++) {
		struct fold fold = draw_fold(seed);
		uint32_t expected[MAX_PATHS];

		fold.min_weight = (double)(random() % 400);
		fold_step_by_step(&fold, expected);
		fold_paths(&fold);
		array_foreach(path, &fold.paths)
			assert_int_equal(path->kept_depth, expected[path->id]);
		array_free(&fold.paths);
	}
}

/* Counts the different paths that are left, by their first @depth steps. */
static size_t count_different(const struct fold *fold, uint32_t depth)
{
	size_t count = 0;

	array_foreach(path, &fold->paths) {
		uint32_t kept = MIN(path->kept_depth, depth);
		const struct fold_path *first = fold->paths.items;

		while (MIN(first->kept_depth, depth) != kept || !starts_alike(first, path, kept))
			first++;
		count += first == path;
	}
	return count;
}

static void the_limit_is_met_exactly_and_few_roots_all_stay(void **state)
{
	(void)state;
	for (unsigned seed = 1; seed <= ROUNDS; seed++) {
		struct fold fold = draw_fold(seed);

		fold_paths(&fold);

		size_t whole = count_different(&fold, MAX_DEPTH);
		size_t roots = count_different(&fold, fold.root_depth);

		fold.max_paths = 1 + random() % 60;
		fold_paths(&fold);
		assert_int_equal(count_different(&fold, MAX_DEPTH), MIN(whole, fold.max_paths));
		array_foreach(path, &fold.paths)
			assert_in_range(path->kept_depth,
					roots <= fold.max_paths / 2 ? fold.root_depth : 0,
					path->depth);
		array_free(&fold.paths);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_light_path_folds_until_it_is_heavy_and_no_further),
		cmocka_unit_test(the_limit_is_met_exactly_and_few_roots_all_stay),
	};

	return cmocka_run_group_tests_name("fold", tests, NULL, NULL);
}
