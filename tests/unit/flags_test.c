#include "cli/options.h"

#include <errno.h>
#include <glib.h>

#include "sample_profiles.h"

/* The settings point into the words, which hold until the next call. */
static int parse(const char *line, struct settings *settings, struct buffer *problem)
{
	static char **words;

	g_strfreev(words);
	words = g_strsplit(line, " ", 0);
	return options_parse(command_find(words[0]), (int)g_strv_length(words), words, settings,
			     problem);
}

static void defaults_are_the_documented_ones(void **state)
{
	auto_settings settings = { 0 };
	auto_buffer problem = { 0 };

	(void)state;
	unsetenv("STATE_DIRECTORY");
	assert_int_equal(parse("serve", &settings, &problem), 0);
	assert_int_equal(ntohs(settings.listen.v4.sin_port), 9747);
	assert_int_equal(settings.frequency_hz, 99);
	assert_true(settings.offcpu_budget == 0.005);
	assert_int_equal(settings.max_memory_bytes, 256 << 20);
	assert_string_equal(settings.data_dir, "/var/lib/dwell");
	setenv("STATE_DIRECTORY", "/state", true);
	assert_int_equal(parse("serve", &settings, &problem), 0);
	assert_string_equal(settings.data_dir, "/state");
}

static void values_are_read_and_scopes_repeat(void **state)
{
	auto_settings settings = { 0 };
	auto_buffer problem = { 0 };

	(void)state;
	assert_int_equal(parse("serve --pid 1 --pid=22 --cgroup /a --max-memory 1.5GiB "
			       "--offcpu-budget 25% --listen [::]:1 --no-auth",
			       &settings, &problem),
			 0);
	assert_int_equal(settings.pids.count, 2);
	assert_int_equal(settings.pids.items[1], 22);
	assert_string_equal(settings.cgroups.items[0], "/a");
	assert_int_equal(settings.max_memory_bytes, 1536 << 20);
	assert_true(settings.offcpu_budget == 0.25);
}

static void wrong_usage_names_the_flag_and_what_works(void **state)
{
	static const char *const cases[][2] = {
		{ "serve --frequency 0", "--frequency cannot be \"0\": give a whole number" },
		{ "serve --frequency", "--frequency needs a value" },
		{ "serve --no-auth=1", "--no-auth takes no value" },
		{ "serve --offcpu-budget 0.5", "such as 0.5%" },
		{ "serve --offcpu-budget nan%", "--offcpu-budget cannot be" },
		{ "serve --max-memory 1M", "from 32M" },
		{ "serve --max-memory 1e9", "--max-memory cannot be" },
		{ "serve --max-memory 256X", "--max-memory cannot be" },
		{ "serve --pid 1,2", "repeat the flag" },
		{ "serve --listen 0.0.0.0:1", "--no-auth" },
		{ "serve --pid 1 --colour", "unknown flag \"--colour\"" },
		{ "serve -x", "unknown flag \"-x\"" },
		{ "check --pid 1", "unknown flag \"--pid\"" },
		{ "serve now", "unexpected argument \"now\"" },
		{ "serve -- now", "unexpected argument \"now\"" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_settings settings = { 0 };
		auto_buffer problem = { 0 };

		assert_int_equal(parse(cases[i][0], &settings, &problem), -EINVAL);
		assert_contains(problem.data, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(defaults_are_the_documented_ones),
		cmocka_unit_test(values_are_read_and_scopes_repeat),
		cmocka_unit_test(wrong_usage_names_the_flag_and_what_works),
	};

	return cmocka_run_group_tests_name("flags", tests, NULL, NULL);
}
