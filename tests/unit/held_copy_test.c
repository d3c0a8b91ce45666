#include "collector/walk/held_copy.h"

#include "base/alloc.h"
#include "unit.h"

static void a_packed_stack_takes_less_room_and_comes_back_the_same(void **state)
{
	uint64_t words[2048] = { 0 };
	size_t account_bytes = 0;
	struct held_copy held = { .account_bytes = &account_bytes };

	(void)state;
	srandom(1);
	for (int i = 0; i < 200; i++)
		words[random_below(COUNT_OF(words))] = 0x7f0000000000 + random_below(1 << 20);
	held_copy_set(&held,
		      (struct stack_copy){ 4096, xmemdup(words, sizeof(words)), sizeof(words) });
	held_copy_pack(&held);
	held_copy_pack(&held);
	assert_in_range(account_bytes, 1, sizeof(words) / 4);
	assert_memory_equal(held_copy_get(&held)->bytes, words, sizeof(words));
	assert_int_equal(held_copy_get(&held)->address, 4096);
	assert_int_equal(account_bytes, sizeof(words));
	held_copy_clear(&held);
	assert_int_equal(account_bytes, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_packed_stack_takes_less_room_and_comes_back_the_same),
	};

	return cmocka_run_group_tests_name("held_copy", tests, NULL, NULL);
}
