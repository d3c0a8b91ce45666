#include "base/text.h"

#include <errno.h>
#include <glib.h>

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

static void fitted_texts_are_whole_characters_and_stay_apart(void **state)
{
	static const char *const characters[] = { "a", "é", "語", "🔥" };

	(void)state;
	srandom(1);
	for (int round = 0; round < 1000; round++) {
		size_t max_bytes = 32 + random_below(40);
		g_autoptr(GString) text = g_string_new("");

		for (size_t count = random_below(50); count; count--)
			g_string_append(text, characters[random_below(COUNT_OF(characters))]);

		size_t middle =
			g_utf8_offset_to_pointer(text->str, g_utf8_strlen(text->str, -1) / 2) -
			text->str;

		g_string_insert_c(text, (gssize)middle, '1');

		auto_free char *one = text_fit(text->str, max_bytes);

		assert_true(g_utf8_validate(one, -1, NULL) && strlen(one) <= max_bytes);
		assert_int_equal(strcmp(one, text->str) == 0, text->len <= max_bytes);
		text->str[middle] = '2';

		auto_free char *other = text_fit(text->str, max_bytes);

		assert_string_not_equal(one, other);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(broken_utf8_is_repaired_and_the_rest_kept),
		cmocka_unit_test(printable_text_has_no_escapes_or_line_ends),
		cmocka_unit_test(a_number_is_digits_within_the_range),
		cmocka_unit_test(fitted_texts_are_whole_characters_and_stay_apart),
	};

	return cmocka_run_group_tests_name("text", tests, NULL, NULL);
}
