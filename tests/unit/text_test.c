#include "base/text.h"

#include <errno.h>

#include "base/alloc.h"
#include "unit.h"

static void broken_utf8_is_repaired_and_the_rest_kept(void **state)
{
	auto_free char *text = text_make_valid("é\n\xff|\xc3");

	(void)state;
	assert_string_equal(text, "é\n\ufffd|\ufffd");
}

static void printable_text_has_no_escapes_or_line_ends(void **state)
{
	auto_free char *text = text_make_printable("a\033[2J\r\n\x7f\xc2\x9b|\x9b|\u2028日本");

	(void)state;
	assert_string_equal(text, "a?[2J????|\ufffd|?日本");
}

static void a_number_is_digits_within_the_range(void **state)
{
	static const char *const bad[] = {
		"", "0", "11", "-1", "+1", " 1", "1 ", "1.0", "0x1", "1e0", "18446744073709551617"
	};
	uint64_t number = 0;

	(void)state;
	assert_int_equal(text_parse_number("010", 1, 10, &number), 0);
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_int_equal(text_parse_number(bad[i], 1, 10, &number), -EINVAL);
	assert_int_equal(number, 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(broken_utf8_is_repaired_and_the_rest_kept),
		cmocka_unit_test(printable_text_has_no_escapes_or_line_ends),
		cmocka_unit_test(a_number_is_digits_within_the_range),
	};

	return cmocka_run_group_tests_name("text", tests, NULL, NULL);
}
