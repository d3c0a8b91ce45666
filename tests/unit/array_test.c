#include "base/array.h"

#include "unit.h"

static void array_agrees_with_a_plain_one_under_random_changes(void **state)
{
	(void)state;
	ARRAY(long) array = { 0 };
	long model[2000];
	size_t count = 0;

	srandom(1);
	for (size_t step = 0; step < 2000; step++) {
		if (count && random() % 4 == 0) {
			size_t at = random() % count, removed = at + 1 < count ? random() % 3 : 1;

			array_remove(&array, at, removed);
			count -= removed;
			for (size_t i = at; i < count; i++)
				model[i] = model[i + removed];
		} else {
			array_push(&array, model[count++] = random());
		}
		assert_int_equal(array.count, count);
		assert_memory_equal(array.items, model, count * sizeof(long));
	}
	array_free(&array);
}

static void extending_gives_zeroes_where_items_were(void **state)
{
	ARRAY(int) array = { 0 };

	(void)state;
	array_push(&array, 7);
	array.count = 0;
	assert_int_equal(*array_extend(&array, 1), 0);
	array_free(&array);
}

static void an_item_of_the_array_can_be_pushed_while_it_grows(void **state)
{
	ARRAY(int) array = { 0 };
	int sum = 0;

	(void)state;
	array_push(&array, 3);
	for (int i = 1; i < 100; i++)
		array_push(&array, array.items[0]);
	array_foreach(item, &array)
		sum += *item;
	assert_int_equal(sum, 300);
	array_free(&array);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(array_agrees_with_a_plain_one_under_random_changes),
		cmocka_unit_test(extending_gives_zeroes_where_items_were),
		cmocka_unit_test(an_item_of_the_array_can_be_pushed_while_it_grows),
	};

	return cmocka_run_group_tests_name("array", tests, NULL, NULL);
}
