#include "base/map.h"

#include <stdlib.h>

#include "unit.h"

enum {
	KEYS = 500
};

static void map_agrees_with_an_array_under_random_changes(void **state)
{
	(void)state;
	struct map map = MAP_OF(uint16_t, long);
	long model[KEYS] = { 0 };
	size_t count = 0;

	srandom(2);
	for (int step = 0; step < 50000; step++) {
		uint16_t key = random() % KEYS;
		long *value = map_get(&map, &key);
		bool added;

		assert_int_equal(value ? *value : 0, model[key]);
		if (random() % 2) {
			value = map_put(&map, &key, &added);
			assert_int_equal(added, !model[key]);
			assert_int_equal(*value, model[key]);
			count += added;
			*value = model[key] = 1 + random();
		} else {
			map_remove(&map, &key);
			count -= model[key] != 0;
			model[key] = 0;
		}
		assert_int_equal(map.count, count);
	}
	map_foreach(long, value, &map) {
		assert_int_equal(*value, model[*(const uint16_t *)map_key(&map, value)]);
		map_remove(&map, map_key(&map, value));
		count--;
	}
	assert_int_equal(count, 0);
	assert_int_equal(map.count, 0);
	map_clear(&map);
}

static void map_shrinks_after_a_burst(void **state)
{
	struct map map = MAP_OF(int, int);

	(void)state;
	for (int key = 0; key < 10000; key++)
		map_put(&map, &key, NULL);

	size_t peak_bytes = map_size_bytes(&map);

	for (int key = 0; key < 30000; key++) {
		map_put(&map, &key, NULL);
		map_remove(&map, &key);
	}
	assert_true(map_size_bytes(&map) < peak_bytes / 100);
	map_clear(&map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(map_agrees_with_an_array_under_random_changes),
		cmocka_unit_test(map_shrinks_after_a_burst),
	};

	return cmocka_run_group_tests_name("map", tests, NULL, NULL);
}
