#include "collector/process/modules.h"
#include "worker/unwind/table_writer.h"

#include "abi/stack.h"
#include "pool_fixture.h"
#include "unit.h"
#include "worker/unwind/rule.h"

static struct pool pool;
static struct tables tables;
static struct modules modules;

static int set_up(void **state)
{
	(void)state;
	heap_pool_init(&pool, 1);
	tables_init(&tables, &pool);
	modules_init(&modules, &tables);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	modules_clear(&modules);
	tables_clear(&tables);
	heap_pool_clear(&pool);
	return 0;
}

static struct module *get(const char *path, uint64_t contents)
{
	return modules_get(&modules, path, &(struct object_info){ .fingerprint = { contents } }, 0);
}

static void load(struct module *module)
{
	struct unwind_rule rule = rule_at_depth(false, 8);
	struct table_writer writer;

	table_writer_init(&writer, NULL);
	table_writer_add(&writer, 100, 200, &rule);
	table_load(&tables, &module->table, table_writer_finish(&writer));
}

static void a_module_is_one_content_under_one_path(void **state)
{
	struct module *module = get("/bin/a", 1);

	(void)state;
	assert_ptr_equal(get("/bin/a", 1), module);
	assert_ptr_not_equal(get("/bin/a", 2), module);
	assert_ptr_not_equal(get("/bin/b", 1), module);
	assert_ptr_not_equal(modules_get(&modules, "/bin/a", NULL, 0), module);
	assert_ptr_equal(modules_find(&modules, (uint64_t)module->id << FRAME_OFFSET_BITS | 42),
			 module);
	assert_null(modules_find(&modules, frame_generated(0, 0x1000)));
}

static void a_sampled_fingerprint_holds_for_one_inode(void **state)
{
	struct object_info whole = { .fingerprint = { 1 } };
	struct object_info sampled = { .fingerprint = { 2 }, .is_sampled = true };

	(void)state;
	assert_ptr_equal(modules_get(&modules, "/bin/a", &whole, 1),
			 modules_get(&modules, "/bin/a", &whole, 2));
	assert_ptr_equal(modules_get(&modules, "/bin/a", &sampled, 1),
			 modules_get(&modules, "/bin/a", &sampled, 1));
	assert_ptr_not_equal(modules_get(&modules, "/bin/a", &sampled, 1),
			     modules_get(&modules, "/bin/a", &sampled, 2));
}

static void an_idle_table_leaves_the_pool_before_its_module_ends(void **state)
{
	struct module *module = get("/bin/a", 1);

	(void)state;
	load(module);
	modules_evict(&modules, module->used_ns + 100 * NS_PER_S);
	assert_true(module->table.is_loaded);
	modules_evict(&modules, module->used_ns + 1000 * NS_PER_S);
	assert_false(module->table.is_loaded);
	assert_int_equal(pool.live_words, 0);
}

static void a_module_that_nobody_holds_is_forgotten_after_a_while(void **state)
{
	struct module *module = get("/bin/a", 1);

	(void)state;
	load(module);
	module_drop(module);
	modules_evict(&modules, clock_now_ns());
	assert_int_equal(modules.by_id.count, 1);
	modules_evict(&modules, clock_now_ns() + 100 * NS_PER_S);
	assert_int_equal(modules.by_id.count, 0);
	assert_int_equal(pool.live_words, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_module_is_one_content_under_one_path, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_sampled_fingerprint_holds_for_one_inode, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(
			an_idle_table_leaves_the_pool_before_its_module_ends, set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			a_module_that_nobody_holds_is_forgotten_after_a_while, set_up, tear_down),
	};

	return cmocka_run_group_tests_name("modules", tests, NULL, NULL);
}
