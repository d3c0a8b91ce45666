/* Tables of lines, judged by the interpreter that made them. `make interop` sets DWELL_PYTHON. */
#include "unit.h"

#include <glib.h>

#include "base/buffer.h"
#include "collector/runtimes/python/python_lines.h"

/* Returns the number of instructions that it has checked. */
static size_t check_code(char *text)
{
	unsigned version = strtoul(text, &text, 10);
	int32_t first_line = (int32_t)strtol(text, &text, 10);
	auto_buffer bytes = { 0 };
	size_t count = 0;

	for (text += strlen(" x"); g_ascii_isxdigit(*text); text += 2)
		*(uint8_t *)buffer_extend(&bytes, 1) =
			g_ascii_xdigit_value(text[0]) << 4 | g_ascii_xdigit_value(text[1]);

	struct cursor table = { .at = (uint8_t *)bytes.data, .left = bytes.size };
	uint32_t line = first_line;

	for (; *text; count++) {
		int32_t start = (int32_t)strtol(text, &text, 10);

		assert_int_equal(python_line_of(version, table, first_line, start - 2), line);
		line = strtoul(text + 1, &text, 10);
		assert_int_equal(python_line_of(version, table, first_line, start), line);
	}
	return count;
}

static void lines_are_the_interpreters(void **state)
{
	char *command[] = { getenv("DWELL_PYTHON") ?: "/usr/bin/python3",
			    "tests/workloads/python/tables.py", NULL };
	g_autofree char *output = NULL;
	size_t count = 0;

	(void)state;
	assert_true(g_spawn_sync(NULL, command, NULL, 0, NULL, NULL, &output, NULL, NULL, NULL));
	for (char *rest = output; *rest;)
		count += check_code(strsep(&rest, "\n"));
	assert_true(count > 3000);
}

static void any_bytes_give_a_line_or_none(void **state)
{
	(void)state;
	srandom(1);
	for (int round = 0; round < 30000; round++) {
		size_t size = 1 + random_below(40);
		g_autofree uint8_t *bytes = g_malloc(size);

		for (size_t i = 0; i < size; i++)
			bytes[i] = random() | (round % 2 ? 0x70 : 0);
		assert_in_range(python_line_of(9 + round % 3,
					       (struct cursor){ .at = bytes, .left = size },
					       (int32_t)(random() * 2), (int32_t)random_below(400)),
				0, INT32_MAX);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_are_the_interpreters),
		cmocka_unit_test(any_bytes_give_a_line_or_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
