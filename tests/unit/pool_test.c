#include "base/alloc.h"
#include "pool_fixture.h"
#include "unit.h"

enum {
	ALL_WORDS = POOL_SEGMENT_WORDS - POOL_FIRST_WORD
};

static uint64_t contents[POOL_SEGMENT_WORDS];

static void retired_words_are_not_reused_until_they_are_reclaimed(void **state)
{
	struct pool pool;

	(void)state;
	heap_pool_init(&pool, 1);
	assert_int_equal(pool_store(&pool, contents, ALL_WORDS), POOL_FIRST_WORD);
	pool_retire(&pool, POOL_FIRST_WORD, ALL_WORDS);
	assert_int_equal(pool_store(&pool, contents, 1), 0);
	pool_reclaim(&pool);
	assert_int_equal(pool_store(&pool, contents, 1), POOL_FIRST_WORD);
	pool_retire(&pool, POOL_FIRST_WORD, 1);
	heap_pool_clear(&pool);
}

static void the_pool_grows_on_demand_up_to_its_limit(void **state)
{
	uint32_t places[3];
	struct pool pool;

	(void)state;
	heap_pool_init(&pool, COUNT_OF(places));
	assert_int_equal(pool_store(&pool, contents, ALL_WORDS + 1), 0);
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		assert_int_equal(pool.segments.count, i ?: 1);
		places[i] = pool_store(&pool, contents, ALL_WORDS);
	}
	assert_int_equal(pool_store(&pool, contents, 1), 0);
	for (size_t i = 0; i < COUNT_OF(places); i++)
		pool_retire(&pool, places[i], ALL_WORDS);
	heap_pool_clear(&pool);
}

static void blocks_never_overlap_and_all_room_comes_back(void **state)
{
	struct pool_extent blocks[64] = { 0 };
	struct pool pool;

	(void)state;
	srandom(1);
	heap_pool_init(&pool, 4);
	for (int round = 0; round < 3000; round++) {
		uint64_t owner = random_below(64);
		struct pool_extent *block = &blocks[owner];

		if (block->at) {
			const uint64_t *words = pool_words(&pool, block->at);

			assert_true(words[0] == owner && words[block->count - 1] == owner);
			assert_false(memcmp(words, words + 1, (block->count - 1) * sizeof(*words)));
			pool_retire(&pool, block->at, block->count);
		}
		if (round % 16 == 0) {
			pool_set_limit(&pool, random_below(5) * POOL_SEGMENT_BYTES);
			pool_reclaim(&pool);
		}
		block->count = 1 + random_below(15000);
		for (uint32_t i = 0; i < block->count; i++)
			contents[i] = owner;
		block->at = pool_store(&pool, contents, block->count);
	}
	for (size_t i = 0; i < 64; i++)
		if (blocks[i].at)
			pool_retire(&pool, blocks[i].at, blocks[i].count);
	heap_pool_clear(&pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(retired_words_are_not_reused_until_they_are_reclaimed),
		cmocka_unit_test(the_pool_grows_on_demand_up_to_its_limit),
		cmocka_unit_test(blocks_never_overlap_and_all_room_comes_back),
	};

	return cmocka_run_group_tests_name("pool", tests, NULL, NULL);
}
