#include "collector/runtimes/jit/epochs.h"

#include "abi/stack.h"
#include "base/clock.h"
#include "unit.h"

static void assert_span(const epoch_list *epochs, uint32_t number, uint64_t from_bytes,
			uint64_t until_bytes)
{
	struct code_question question = epochs_make_question(epochs, frame_generated(number, 0x10));

	assert_int_equal(question.from_bytes, from_bytes);
	assert_int_equal(question.until_bytes, until_bytes);
}

static void an_epoch_spans_all_that_was_written_while_it_may_have_been_in_use(void **state)
{
	const uint32_t last = (1 << FRAME_EPOCH_BITS) - 1;
	epoch_list epochs = { 0 };

	(void)state;
	epochs_init(&epochs, last);
	epochs_note_size(&epochs, 100, 1000 * NS_PER_MS);
	epochs_note_size(&epochs, 150, 1200 * NS_PER_MS);
	assert_span(&epochs, last, 0, 150);
	assert_span(&epochs, 0, 100, UINT64_MAX);

	epochs_note_size(&epochs, 150, 1400 * NS_PER_MS);
	epochs_note_size(&epochs, 150, 9000 * NS_PER_MS);
	assert_int_equal(epochs_open(&epochs)->number, 1);
	assert_span(&epochs, 0, 100, 150);

	epochs_note_version(&epochs, 40, 100 * NS_PER_S);
	assert_span(&epochs, 0, UINT64_MAX, UINT64_MAX);
	assert_span(&epochs, 1, 0, UINT64_MAX);
	assert_span(&epochs, 2, 40, UINT64_MAX);
	array_free(&epochs);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_epoch_spans_all_that_was_written_while_it_may_have_been_in_use),
	};

	return cmocka_run_group_tests_name("epochs", tests, NULL, NULL);
}
