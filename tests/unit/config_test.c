#include "cli/config.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/options.h"
#include "unit.h"

#define CLEAN                                                                                      \
	"listen = [::1]:1234\nfrequency = 19\njvm-attach = true\ncgroup = /a#1\ncgroup = /b c\n"

static char path[32];
static struct buffer problem;

/* Does what `dwell serve @flags` does with a file that holds @text. */
static int configure(const char *text, const char *flags, struct settings *settings)
{
	static char **words;

	snprintf(path, sizeof(path), "/tmp/dwell-config-XXXXXX");
	close(mkstemp(path));
	assert_true(g_file_set_contents_full(path, text, -1, 0, 0600, NULL));

	auto_free char *line = xasprintf("serve --config %s %s", path, flags);

	g_strfreev(words);
	words = g_strsplit(g_strchomp(line), " ", 0);
	buffer_clear(&problem);

	int r = options_parse(command_find("serve"), (int)g_strv_length(words), words, settings,
			      &problem);

	if (r == 0)
		r = config_read(settings, &problem) ?: config_check(settings, &problem);
	unlink(path);
	return r;
}

static void a_file_works_as_people_save_and_type_it(void **state)
{
	static const char *const files[] = {
		CLEAN,
		"\uFEFFlisten=[::1]:1234\r\n\r\nfrequency=19\r\njvm-attach=1\r\ncgroup=/a#1\r\ncgroup=/b c",
		"# caf\xe9\r[dwell]\r  listen : [::1]:1234 \r\tfrequency\t=\t19 # Hz\r  jvm-attach\r"
		"[scope]\r  cgroup = /a#1 ; one\r  cgroup = /b c\r",
		"[serve]\nListen\u00A0=\u00A0\"[::1]:1234\"\n--frequency='19'\nJVM_ATTACH = Yes\n; none\n"
		"cgroup = \"/a#1\" # one\ncgroup = '/b c'\nno-auth = off\n",
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(files); i++) {
		auto_settings settings = { 0 };

		assert_int_equal(configure(files[i], "", &settings), 0);
		assert_int_equal(ntohs(settings.listen.v6.sin6_port), 1234);
		assert_int_equal(settings.frequency_hz, 19);
		assert_true(settings.may_attach && !settings.no_auth);
		assert_int_equal(settings.cgroups.count, 2);
		assert_string_equal(settings.cgroups.items[0], "/a#1");
		assert_string_equal(settings.cgroups.items[1], "/b c");
	}
}

static void sizes_and_labels_work_as_people_type_them(void **state)
{
	auto_settings settings = { 0 };

	(void)state;
	assert_int_equal(
		configure("max-memory = 300 MB\nlabel = env=\"prod\"\nlabel = dn = 'o=a, c=b'\n",
			  "", &settings),
		0);
	assert_int_equal(settings.max_memory_bytes, 300 << 20);
	assert_string_equal(settings.labels.items[0].value, "prod");
	assert_string_equal(settings.labels.items[1].value, "o=a, c=b");
	assert_true(configure("label = a=1, b=2\n", "", &settings) < 0);
	assert_non_null(strstr(problem.data, "one label at a time"));
	assert_true(configure("label = a=\"1\" b=\"2\"\n", "", &settings) < 0);
}

static void flags_win_and_replace_a_list(void **state)
{
	auto_settings settings = { 0 };

	(void)state;
	assert_int_equal(configure(CLEAN, "--frequency 99 --cgroup /c", &settings), 0);
	assert_int_equal(settings.frequency_hz, 99);
	assert_int_equal(settings.cgroups.count, 1);
	assert_string_equal(settings.cgroups.items[0], "/c");
	assert_true(settings.may_attach);
	assert_true(configure("frequency = 0", "--frequency 99", &settings) < 0);
}

static void a_relative_path_starts_at_the_file(void **state)
{
	auto_settings settings = { 0 };

	(void)state;
	assert_int_equal(
		configure("token-file = token\nidle-rules = /x", "--data-dir d", &settings), 0);
	assert_string_equal(settings.token_file, "/tmp/token");
	assert_string_equal(settings.idle_rules, "/x");
	assert_string_equal(settings.data_dir, "d");
}

static void a_line_is_read_whole_or_refused(void **state)
{
	auto_free char *longest = xasprintf("cgroup=%08185d\n", 1);
	auto_free char *beyond = xasprintf("\n#%08192dno-auth\n", 0);
	auto_settings settings = { 0 };

	(void)state;
	assert_int_equal(configure(longest, "", &settings), 0);
	assert_int_equal(strlen(settings.cgroups.items[0]), 8185);
	assert_true(configure(beyond, "", &settings) < 0);
	assert_contains(problem.data, ":2: the line is longer than 8192 bytes");
}

static void a_mistake_names_its_file_and_line_but_no_secret(void **state)
{
	static const char *const cases[][2] = {
		{ "\r\n# a\r\nfrequenzy = 1\r\nb = 1", ":3: the key \"frequenzy\" is unknown" },
		{ "frequency = fast\npid = 1", ":1: frequency cannot be \"fast\": give a whole" },
		{ "frequency =", ":1: frequency cannot be \"\"" },
		{ "token-file", ":1: token-file cannot be \"\"" },
		{ "no-auth = maybe", ":1: no-auth cannot be \"maybe\": give true or false" },
		{ "listen = localhost:1\n\nlisten = localhost:2",
		  ":3: listen is already set on line 1" },
		{ "cgroup = \"/a #b\"", ":1: a quote is not closed" },
		{ "[dwell\npid = 1", ":1: a heading is not closed" },
		{ "[record]\nfrequency = 1", ":2: [record] is not read" },
		{ "config = /dev/null", ":1: the key \"config\" is unknown" },
		{ "output = x", ":1: the key \"output\" is unknown" },
		{ "frequency 99", ":1: this line sets no flag" },
		{ "token = s3cr3t", ":1: the key \"token\" is unknown" },
		{ "s3cr3t", ":1: this line sets no flag" },
		{ "s3cr3t==", ":1: this line sets no flag" },
		{ "listen = http://me:s3cr3t@a", ":1: listen cannot be \"...@a\"" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_settings settings = { 0 };

		assert_true(configure(cases[i][0], "", &settings) < 0);
		assert_true(g_str_has_prefix(problem.data, path));
		assert_contains(problem.data, cases[i][1]);
		assert_null(strstr(problem.data, "s3cr3t"));
	}
}

static void flags_and_keys_are_judged_together(void **state)
{
	static const char *const cases[][3] = {
		{ "", "--listen 0.0.0.0:1", "--no-auth" },
		{ "listen = [::]:1\nno-auth = false", "", "--token-file" },
		{ "token-file = /t", "--listen 0.0.0.0:1", NULL },
		{ "listen = [::]:1", "--no-auth", NULL },
		{ "tls-cert = /c", "", "give both or neither" },
		{ "tls-cert = /c", "--tls-key /k", NULL },
		{ "tls-cert = /c", "--tls-key /k --listen unix:/s", "takes no TLS" },
		{ "socket-mode = 660", "", "do not protect a port" },
		{ "socket-group = root", "--listen unix:/s", NULL },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_settings settings = { 0 };

		assert_int_equal(configure(cases[i][0], cases[i][1], &settings) < 0, !!cases[i][2]);
		if (cases[i][2])
			assert_contains(problem.data, cases[i][2]);
	}
}

static void a_flag_that_says_it_repeats_does(void **state)
{
	(void)state;
	for (size_t i = 0; i < flag_count; i++)
		if (strstr(flag_table[i].help, "repeatable"))
			fail_msg("--%s needs is_repeatable in place of the word",
				 flag_table[i].name);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_works_as_people_save_and_type_it),
		cmocka_unit_test(sizes_and_labels_work_as_people_type_them),
		cmocka_unit_test(flags_win_and_replace_a_list),
		cmocka_unit_test(a_relative_path_starts_at_the_file),
		cmocka_unit_test(a_line_is_read_whole_or_refused),
		cmocka_unit_test(a_mistake_names_its_file_and_line_but_no_secret),
		cmocka_unit_test(flags_and_keys_are_judged_together),
		cmocka_unit_test(a_flag_that_says_it_repeats_does),
	};

	return cmocka_run_group_tests_name("config", tests, NULL, NULL);
}
