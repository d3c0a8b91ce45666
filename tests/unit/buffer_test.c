#include "base/buffer.h"

#include <errno.h>

#include "unit.h"

static void contents_always_end_in_nul(void **state)
{
	auto_buffer buffer = { 0 };

	(void)state;
	buffer_append(&buffer, NULL, 0);
	assert_string_equal(buffer.data, "");
	buffer_append(&buffer, "abXX", 2);
	buffer_printf(&buffer, "%d%s", 12, "c");
	assert_string_equal(buffer.data, "ab12c");
	buffer_printf(&buffer, "%5000s", "z");
	assert_int_equal(buffer.size, 5005);
	assert_string_equal(buffer.data + 5003, " z");
}

static void reading_stops_at_the_limit(void **state)
{
	auto_buffer buffer = { 0 };

	(void)state;
	assert_int_equal(buffer_read_file(&buffer, "/dev/zero", 100), -EFBIG);
	assert_true(buffer.size < 1 << 20);
}

static void reading_tells_an_empty_file_from_a_missing_one(void **state)
{
	auto_buffer buffer = { 0 };

	(void)state;
	assert_int_equal(buffer_read_file(&buffer, "/dev/null/missing", 100), -ENOTDIR);
	assert_int_equal(buffer_read_file(&buffer, "/dev/null", 0), 0);
	assert_string_equal(buffer.data, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(contents_always_end_in_nul),
		cmocka_unit_test(reading_stops_at_the_limit),
		cmocka_unit_test(reading_tells_an_empty_file_from_a_missing_one),
	};

	return cmocka_run_group_tests_name("buffer", tests, NULL, NULL);
}
