#include "process/pool.h"

#include "maps.h"
#include "unit.h"

enum {
	WORDS = 4096
};

static uint64_t words[WORDS], contents[WORDS];

static void retired_words_are_not_reused_until_they_are_reclaimed(void **state)
{
	const uint32_t all = WORDS - POOL_FIRST_WORD;
	struct pool pool;

	(void)state;
	pool_init(&pool, words, WORDS);
	assert_int_equal(pool_store(&pool, POOL_LOW, contents, all), POOL_FIRST_WORD);
	pool_retire(&pool, POOL_FIRST_WORD, all);
	assert_int_equal(pool_store(&pool, POOL_LOW, contents, 1), 0);
	pool_reclaim(&pool);
	assert_int_equal(pool_store(&pool, POOL_HIGH, contents, 1), WORDS - 1);
	pool_clear(&pool);
}

static void blocks_never_overlap_and_all_room_comes_back(void **state)
{
	struct pool_extent blocks[64] = { 0 };
	struct pool pool;

	(void)state;
	srandom(1);
	pool_init(&pool, words, WORDS);
	for (int round = 0; round < 20000; round++) {
		uint64_t owner = random_below(64);
		struct pool_extent *block = &blocks[owner];

		for (uint32_t i = 0; block->at && i < block->count; i++)
			assert_int_equal(words[block->at + i], owner);
		if (block->at)
			pool_retire(&pool, block->at, block->count);
		if (round % 16 == 0)
			pool_reclaim(&pool);
		block->count = 1 + random_below(120);
		for (uint32_t i = 0; i < block->count; i++)
			contents[i] = owner;
		block->at = pool_store(&pool, random_below(2), contents, block->count);
	}
	for (size_t i = 0; i < 64; i++)
		if (blocks[i].at)
			pool_retire(&pool, blocks[i].at, blocks[i].count);
	pool_reclaim(&pool);
	assert_int_equal(pool.used_words, 0);
	assert_int_equal(pool_store(&pool, POOL_LOW, contents, WORDS - POOL_FIRST_WORD),
			 POOL_FIRST_WORD);
	pool_clear(&pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(retired_words_are_not_reused_until_they_are_reclaimed),
		cmocka_unit_test(blocks_never_overlap_and_all_room_comes_back),
	};

	return cmocka_run_group_tests_name("pool", tests, NULL, NULL);
}
