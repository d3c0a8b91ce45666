#include "base/interner.h"

#include "unit.h"

static void equal_contents_get_one_id_and_ids_count_from_one(void **state)
{
	struct interner interner = INTERNER_EMPTY;
	static const char zeroes[300];

	(void)state;
	for (int round = 0; round < 2; round++)
		for (size_t size = 0; size < sizeof(zeroes); size++)
			assert_int_equal(interner_add(&interner, zeroes, size), size + 1);
	assert_int_equal(interner_count(&interner), sizeof(zeroes));
	interner_clear(&interner);
}

static void contents_come_back_whole_and_aligned(void **state)
{
	struct interner interner = INTERNER_EMPTY;
	static const char text[] = "the quick brown fox";
	size_t size;

	(void)state;
	for (uint32_t id = 1; id < sizeof(text); id++)
		interner_add(&interner, text, id);
	for (uint32_t id = 1; id < sizeof(text); id++) {
		const void *contents = interner_get(&interner, id, &size);

		assert_int_equal(size, id);
		assert_memory_equal(contents, text, size);
		assert_int_equal((uintptr_t)contents % sizeof(uint64_t), 0);
	}
	interner_clear(&interner);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_contents_get_one_id_and_ids_count_from_one),
		cmocka_unit_test(contents_come_back_whole_and_aligned),
	};

	return cmocka_run_group_tests_name("interner", tests, NULL, NULL);
}
