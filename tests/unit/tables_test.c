#include "collector/process/tables.h"

#include <sys/param.h>

#include "base/alloc.h"
#include "pool_fixture.h"
#include "unit.h"
#include "worker/unwind/rule.h"
#include "worker/unwind/table_writer.h"

enum {
	PARTS = 16,
	ROW_BYTES = 32, /* with a rule for each row, a part has 40 KB, and a table 640 KB */
};

static struct pool pool;
static struct tables tables;
static struct table all[8];

static int set_up(void **state)
{
	(void)state;
	heap_pool_init(&pool, 16);
	tables_init(&tables, &pool);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	for (size_t i = 0; i < COUNT_OF(all); i++)
		table_unload(&tables, &all[i]);
	assert_int_equal(tables.parts.count + tables.reply_bytes, 0);
	tables_clear(&tables);
	heap_pool_clear(&pool);
	return 0;
}

static uint64_t start_of(uint64_t part)
{
	return part << UNWIND_PART_SHIFT;
}

static int32_t depth_at(unsigned file, uint64_t offset)
{
	return (int32_t)(8 * (1 + (start_of(file * PARTS) + offset) / ROW_BYTES));
}

static struct unwind_table build(unsigned file, const struct table_choice *choice)
{
	struct table_writer writer;

	table_writer_init(&writer, choice);
	for (uint64_t offset = 0; offset < start_of(PARTS); offset += ROW_BYTES) {
		struct unwind_rule rule = rule_at_depth(false, depth_at(file, offset));

		table_writer_add(&writer, offset, offset + ROW_BYTES, &rule);
	}
	return table_writer_finish(&writer);
}

static void drain(void)
{
	pool_reclaim(&pool);
	tables_tidy(&tables, UINT64_MAX);
	tables_trim(&tables, 0);
}

/* Reads the pool as the BPF programs do. Returns whether they would find the part. */
static bool walk_in_kernel(const struct table *table, unsigned file, uint64_t offset)
{
	if (!table->at)
		return false;

	const struct unwind_entry *entries =
		(const void *)(pool_words(&pool, table->at) + UNWIND_DIRECTORY_HEADER_WORDS);
	uint32_t at = entries[offset >> UNWIND_PART_SHIFT].at;

	if (at == UNWIND_PART_ABSENT)
		return false;

	struct unwind_table part = { pool_words(&pool, at),
				     POOL_SEGMENT_WORDS - at % POOL_SEGMENT_WORDS };

	assert_int_equal(unwinder_search_part(&part, offset).cfa_offset, depth_at(file, offset));
	return true;
}

static void walk_on_host(struct table *table, unsigned file, uint64_t offset)
{
	struct unwind_rule rule;

	if (!table_find_rule(&tables, table, offset, &rule)) {
		table_load(&tables, table, build(file, NULL));
		assert_true(table_find_rule(&tables, table, offset, &rule));
	}
	assert_int_equal(rule.cfa_offset, depth_at(file, offset));
}

static void ask_for(struct table *table, unsigned file, uint64_t offset)
{
	walk_on_host(table, file, offset);
	if (tables_need_trim(&tables)) {
		tables_trim(&tables, 0);
		pool_reclaim(&pool);
	}
}

static void equal_tables_are_stored_once_and_outlive_each_other(void **state)
{
	(void)state;
	table_load(&tables, &all[0], build(0, NULL));

	uint32_t words_of_one = pool.live_words;

	for (size_t i = 1; i < COUNT_OF(all); i++)
		table_load(&tables, &all[i], build(0, NULL));
	assert_in_range(pool.live_words, words_of_one, words_of_one * 1.01);
	table_unload(&tables, &all[0]);
	assert_true(tables_trim(&tables, 0));
	drain();
	table_load(&tables, &all[0], build(1, NULL));
	assert_true(walk_in_kernel(&all[7], 0, 12345));
}

static void the_pool_shrinks_around_the_table_that_stays(void **state)
{
	(void)state;
	for (unsigned i = 0; i < COUNT_OF(all); i++)
		table_load(&tables, &all[i], build(i, NULL));
	assert_int_equal(pool.segments.count, 6);
	for (unsigned i = 0; i < 7; i++)
		table_unload(&tables, &all[i]);
	drain();
	drain();
	assert_int_equal(pool.segments.count, 2);
	for (uint64_t part = 0; part < PARTS; part++)
		assert_true(walk_in_kernel(&all[7], 7, start_of(part)));
}

static void the_parts_that_walks_use_most_stay_whenever_they_came(void **state)
{
	(void)state;
	pool_set_limit(&pool, 0);
	for (unsigned i = 0; i < COUNT_OF(all); i++) {
		for (uint64_t part = 0; part < PARTS; part++) {
			ask_for(&all[i], i, start_of(part));
			/* The first may have found no room. */
			ask_for(&all[i], i, start_of(part));
			if (part == i)
				table_note_use(&all[i], start_of(part), 100);
		}
	}
	assert_int_equal(pool.segments.count, 1);
	for (unsigned i = 0; i < COUNT_OF(all); i++)
		assert_true(walk_in_kernel(&all[i], i, start_of(i)));
}

static void a_table_past_its_limit_has_the_wanted_parts(void **state)
{
	const uint32_t wanted = PARTS - 1;
	struct table_choice choice = { 200 << 10, &wanted, 1 };
	struct unwind_rule rule;

	(void)state;
	table_load(&tables, &all[0], build(0, &choice));
	assert_in_range(pool.live_words * sizeof(uint64_t), 1, choice.limit_bytes);
	assert_true(walk_in_kernel(&all[0], 0, start_of(wanted)));
	assert_false(table_find_rule(&tables, &all[0], start_of(wanted - 1), &rule));
	walk_on_host(&all[0], 0, start_of(wanted - 1));
}

static void walks_get_their_own_files_rules_whatever_happens_to_the_pool(void **state)
{
	unsigned kernel_walks = 0;

	(void)state;
	srandom(1);
	for (int round = 0; round < 1500; round++) {
		size_t index = random_below(COUNT_OF(all));
		unsigned file = index % 6, action = random_below(100);
		uint64_t offset = random_below(start_of(PARTS));

		if (action < 2)
			table_unload(&tables, &all[index]);
		else if (action < 4)
			pool_set_limit(&pool, random_below(7) * POOL_SEGMENT_BYTES);
		else if (action < 8)
			drain();
		else if (walk_in_kernel(&all[index], file, offset))
			kernel_walks++;
		else
			walk_on_host(&all[index], file, offset);
	}
	assert_true(kernel_walks > 500);
	pool_set_limit(&pool, 0);
	for (int i = 0; i < 4; i++)
		drain();
	assert_int_equal(pool.segments.count, 1);
}

static void a_damaged_reply_is_safe_to_load_and_search(void **state)
{
	struct unwind_table good = build(0, &(struct table_choice){ .limit_bytes = 200 << 10 });
	struct unwind_rule rule;

	(void)state;
	srandom(1);
	for (int round = 0; round < 300; round++) {
		size_t count = round % 4 ? good.word_count : 1 + random_below(40);
		uint32_t *halves = xmemdup(good.words, count * sizeof(uint64_t));

		for (int i = 0; i < 3; i++)
			halves[random_below(2 * MIN(count, 30))] = random() >> random_below(32);
		table_load(&tables, &all[0], (struct unwind_table){ (uint64_t *)halves, count });
		for (uint64_t part = 0; part <= PARTS; part++)
			table_find_rule(&tables, &all[0], start_of(part) + 5000, &rule);
		table_unload(&tables, &all[0]);
		drain();
		assert_int_equal(pool.live_words, 0);
	}
	free(good.words);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(equal_tables_are_stored_once_and_outlive_each_other),
		TEST(the_pool_shrinks_around_the_table_that_stays),
		TEST(the_parts_that_walks_use_most_stay_whenever_they_came),
		TEST(a_table_past_its_limit_has_the_wanted_parts),
		TEST(walks_get_their_own_files_rules_whatever_happens_to_the_pool),
		TEST(a_damaged_reply_is_safe_to_load_and_search),
	};

	return cmocka_run_group_tests_name("tables", tests, NULL, NULL);
}
