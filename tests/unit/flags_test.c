#include "cli/options.h"

#include <errno.h>
#include <glib.h>

#include "cli/parameters.h"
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

static void a_recorded_command_keeps_its_own_flags(void **state)
{
	static const char *const lines[] = { "record -o x --type wall -- ls -o --type",
					     "record -ox --type=wall ls -o --type" };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(lines); i++) {
		auto_settings settings = { 0 };
		auto_buffer problem = { 0 };

		assert_int_equal(parse(lines[i], &settings, &problem), 0);

		auto_free char *command = g_strjoinv(" ", settings.operands.items);

		assert_string_equal(command, "ls -o --type");
		assert_string_equal(settings.output, "x");
		assert_string_equal(query_get(&settings.parameters, "type"), "wall");
	}
}

static void files_and_flags_mix(void **state)
{
	auto_settings settings = { 0 };
	auto_buffer problem = { 0 };

	(void)state;
	assert_int_equal(parse("report a --base b - --base-comm x -- --c", &settings, &problem), 0);

	auto_free char *files = g_strjoinv(" ", settings.operands.items);

	assert_string_equal(files, "a - --c");
	assert_string_equal(settings.base_files.items[0], "b");
	assert_string_equal(query_get(&settings.parameters, "base_comm"), "x");
}

static void parameters_reach_the_url_as_text(void **state)
{
	auto_settings settings = { 0 };
	auto_buffer problem = { 0 };

	(void)state;
	assert_int_equal(parse("query --last 5m --max-stacks 9 --build_id=ab --comm!=a&b=#c "
			       "--comm! %\n --focus ^f+$",
			       &settings, &problem),
			 0);

	auto_free char *target = parameters_target(&settings.parameters, "/profile");

	assert_string_equal(target, "/profile?last=5m&max_stacks=9&build_id=ab&comm!=a%26b%3D%23c"
				    "&comm!=%25%0A&focus=%5Ef%2B%24");
}

static void values_reach_the_url_as_a_daemon_takes_them(void **state)
{
	static const char *const cases[][2] = {
		{ "query --type CPU --format SVG", "?type=cpu&format=svg" },
		{ "query --type Off-CPU --state BLOCKED", "?type=offcpu&state=blocked" },
		{ "query --idle No --reason!=Lock", "?idle=false&reason!=lock" },
		{ "query --comm CPU --labels PID,build-id", "?comm=CPU&labels=pid%2Cbuild_id" },
		{ "query --from 1H --to NOW", "?from=now-1H&to=now" },
		{ "query --from 0", "?from=0" },
		{ "stalls --to 00:10 --from 2027-01-02T23:50",
		  "?to=2027-01-02T18%3A40%3A00.000000Z&from=2027-01-02T18%3A20%3A00.000000Z" },
	};

	(void)state;
	setenv("TZ", "IST-5:30", true);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_settings settings = { 0 };
		auto_buffer problem = { 0 };

		assert_int_equal(parse(cases[i][0], &settings, &problem), 0);

		auto_free char *target = parameters_target(&settings.parameters, "");

		assert_string_equal(target, cases[i][1]);
	}
}

static void settings_are_read_as_people_type_them(void **state)
{
	auto_settings serve = { 0 };
	auto_settings top = { 0 };
	auto_buffer problem = { 0 };

	(void)state;
	assert_int_equal(parse("serve --max-memory 512Mi --max-disk 2gi --retention 7D "
			       "--frequency 199Hz --push-labels COMM,k8s-pod",
			       &serve, &problem),
			 0);
	assert_int_equal(serve.max_memory_bytes, 512 << 20);
	assert_int_equal(serve.max_disk_bytes, UINT64_C(2) << 30);
	assert_int_equal(serve.retention_ns, UINT64_C(604800000000000));
	assert_int_equal(serve.frequency_hz, 199);
	assert_int_equal(serve.push.extra_labels, LABEL_BIT(LABEL_COMM) | LABEL_BIT(LABEL_K8S_POD));
	assert_int_equal(parse("top --sort RUNNABLE --interval 1m", &top, &problem), 0);
	assert_int_equal(top.sort_column, 1);
	assert_int_equal(top.interval_ns, UINT64_C(60000000000));
}

static void the_format_follows_the_flag_and_then_the_extension(void **state)
{
	static const char *const cases[][2] = {
		{ "query", "text" },
		{ "query -o -", "text" },
		{ "query -o a.SVG", "svg" },
		{ "query -o a.pb.gz", "pprof" },
		{ "query -o a", "pprof" },
		{ "query -o perf.data", "pprof" },
		{ "query -o a.png/run.2", "pprof" },
		{ "query -o a.gz", "pprof" },
		{ "query -o a.prof.gz", "pprof" },
		{ "query -o a.html", "" },
		{ "query -o a.PNG", "" },
		{ "query -o a.pdf --report tree", "" },
		{ "query -o a.svg.gz", "" },
		{ "query -o a.tar.gz", "" },
		{ "query -o a.pb.zst", "" },
		{ "query -o a.html --format svg", "svg" },
		{ "query -o a --report tree", "text" },
		{ "query -o a.csv --report tree", "csv" },
		{ "query -o a.svg --format folded", "folded" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		auto_settings settings = { 0 };
		auto_buffer problem = { 0 };

		assert_int_equal(parse(cases[i][0], &settings, &problem), 0);
		assert_int_equal(
			parameters_suggest_format(&settings, &settings.parameters, settings.output),
			*cases[i][1] ? 0 : EXIT_USAGE);
		assert_string_equal(query_get(&settings.parameters, "format") ?: "", cases[i][1]);
	}
}

static void clients_take_all_that_their_routes_take(void **state)
{
	(void)state;
	assert_int_equal(command_find("query")->parameters->groups, query_kind_profile.groups);
	assert_int_equal(command_find("stalls")->parameters->groups, query_kind_stalls.groups);
	assert_int_equal(command_find("stalls")->parameters->parts, query_kind_stalls.parts);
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
		{ "serve --socket-mode 0668", "an octal mode" },
		{ "serve --socket-group no/such", "a group that exists" },
		{ "serve --allow-host a.example:443", "without a port" },
		{ "top --url ftp://me:secret@a", "--url cannot be \"...@a\"" },
		{ "serve --pid 1 --colour", "unknown flag \"--colour\"" },
		{ "serve -x", "unknown flag \"-x\"" },
		{ "check --pid 1", "unknown flag \"--pid\"" },
		{ "record -o", "--output needs a value" },
		{ "record --last 5m", "unknown flag \"--last\"" },
		{ "record --type gpu ls", "type cannot be \"gpu\"" },
		{ "query --last 1m --last 2m", "repeated" },
		{ "query --from 0312", "--from cannot be \"0312\": that number could be" },
		{ "query --base-from 20270102", "such as 03:12" },
		{ "query --from 0000", "could be a time of day" },
		{ "query --from 01/02/2027", "the day or the month" },
		{ "query --from 5M", "minutes or months" },
		{ "query --from 1h --from 2h", "repeated" },
		{ "query --type!=cpu", "unknown flag" },
		{ "threads --min 1s", "unknown flag \"--min\"" },
		{ "top --by cpu", "one of process, thread, function" },
		{ "top --interval 0", "from 1 to 3600" },
		{ "top --url file:///etc/passwd", "unix:PATH" },
		{ "top --url http://a/?b", "--url cannot be" },
		{ "top --url unix:", "--url cannot be" },
		{ "stalls --entries 0", "--entries cannot be" },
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
		cmocka_unit_test(a_recorded_command_keeps_its_own_flags),
		cmocka_unit_test(files_and_flags_mix),
		cmocka_unit_test(parameters_reach_the_url_as_text),
		cmocka_unit_test(values_reach_the_url_as_a_daemon_takes_them),
		cmocka_unit_test(settings_are_read_as_people_type_them),
		cmocka_unit_test(the_format_follows_the_flag_and_then_the_extension),
		cmocka_unit_test(clients_take_all_that_their_routes_take),
		cmocka_unit_test(wrong_usage_names_the_flag_and_what_works),
	};

	return cmocka_run_group_tests_name("flags", tests, NULL, NULL);
}
