#include "process/modules.h"

#include <errno.h>

#include "stack.h"
#include "unit.h"

enum {
	WORDS = 1000
};

static uint64_t words[WORDS];
static struct pool pool;
static struct modules modules;

static int set_up(void **state)
{
	(void)state;
	pool_init(&pool, words, WORDS);
	modules_init(&modules, &pool);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	modules_clear(&modules);
	pool_clear(&pool);
	return 0;
}

static struct module *get(const char *path, uint64_t contents)
{
	return modules_get(&modules, path, &(struct object_info){ .fingerprint = { contents } });
}

static int load(struct module *module, size_t word_count)
{
	struct unwind_table table = { xcalloc(word_count, sizeof(uint64_t)), word_count };

	table.words[0] = module->id;
	return modules_set_table(&modules, module, table);
}

static void a_module_is_one_content_under_one_path(void **state)
{
	struct module *module = get("/bin/a", 1);

	(void)state;
	assert_ptr_equal(get("/bin/a", 1), module);
	assert_ptr_not_equal(get("/bin/a", 2), module);
	assert_ptr_not_equal(get("/bin/b", 1), module);
	assert_ptr_not_equal(modules_get(&modules, "/bin/a", NULL), module);
	assert_ptr_equal(modules_find(&modules, (uint64_t)module->id << FRAME_OFFSET_BITS | 42),
			 module);
	assert_null(modules_find(&modules, frame_generated(0, 0x1000)));
}

static void a_table_without_room_waits_on_the_host_for_an_idle_one_to_leave(void **state)
{
	struct module *idle = get("/bin/a", 1), *busy = get("/bin/b", 2), *third = get("/bin/c", 3);
	uint64_t later_ns = clock_now_ns() + 60 * NS_PER_S;

	(void)state;
	assert_int_equal(load(idle, 700), 0);
	assert_int_equal(load(busy, 700), 0);
	assert_int_equal(load(third, 700), -ENOSPC);
	assert_int_equal(third->table_state, TABLE_ABSENT);
	assert_int_equal(busy->table_at, 0);

	busy->used_ns = later_ns;
	assert_true(modules_evict(&modules, later_ns));
	assert_int_equal(idle->table_state, TABLE_ABSENT);
	pool_reclaim(&pool);
	modules_place_tables(&modules);
	assert_int_equal(words[busy->table_at], busy->id);
	assert_int_equal(modules.host_only_words, 0);
}

static void a_module_that_nobody_holds_is_forgotten_after_a_while(void **state)
{
	struct module *module = get("/bin/a", 1);

	(void)state;
	assert_int_equal(load(module, 100), 0);
	module_drop(module);
	modules_evict(&modules, clock_now_ns());
	assert_int_equal(modules.by_id.count, 1);
	modules_evict(&modules, clock_now_ns() + 100 * NS_PER_S);
	pool_reclaim(&pool);
	assert_int_equal(modules.by_id.count, 0);
	assert_int_equal(pool.used_words, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_module_is_one_content_under_one_path, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(
			a_table_without_room_waits_on_the_host_for_an_idle_one_to_leave, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(
			a_module_that_nobody_holds_is_forgotten_after_a_while, set_up, tear_down),
	};

	return cmocka_run_group_tests_name("modules", tests, NULL, NULL);
}
