#include "cli/flags.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>

#include "base/text.h"
#include "collect/collector.h"

#define DEFAULT_DATA_DIR "/var/lib/dwell"

#define refuse(problem, ...) (buffer_printf(problem, __VA_ARGS__), -EINVAL)

/* What getopt returns. */
enum {
	CODE_NOT_A_FLAG = 1,
	CODE_FIRST_FLAG = 256, /* clear of any letter */
};

struct flag {
	const char *name;
	const char *value_name; /* NULL for a switch */
	const char *default_value;
	unsigned commands;
	/* Returns 0, or -EINVAL with what it takes in @expected. */
	int (*parse)(struct settings *settings, const char *value, struct buffer *expected);
	size_t switch_offset; /* of a bool in struct settings */
	const char *help;
};

static int parse_listen(struct settings *settings, const char *value, struct buffer *expected)
{
	int r = listener_parse(value, &settings->listen);

	if (r == -ENAMETOOLONG)
		return refuse(expected, "a socket path of at most %zu bytes",
			      sizeof(settings->listen.local.sun_path) - 1);
	return r < 0 ? refuse(expected, LISTENER_SYNTAX) : 0;
}

static int parse_frequency(struct settings *settings, const char *value, struct buffer *expected)
{
	uint64_t hz;

	if (text_parse_number(value, 1, COLLECTOR_MAX_FREQUENCY_HZ, &hz) < 0)
		return refuse(expected, "a whole number from 1 to %d", COLLECTOR_MAX_FREQUENCY_HZ);
	settings->frequency_hz = (unsigned)hz;
	return 0;
}

/* Reads digits with an optional fraction. Returns what follows them, or NULL. */
static const char *parse_decimal(const char *text, double *number)
{
	char *end;

	*number = strtod(text, &end);
	return end > text && end == text + strspn(text, "0123456789.") ? end : NULL;
}

/* The sign is required, since a bare 0.5 could as well mean half. */
static int parse_budget(struct settings *settings, const char *value, struct buffer *expected)
{
	double percent;
	const char *unit = parse_decimal(value, &percent);

	if (!unit || strcmp(unit, "%") != 0 || percent <= 0 || percent > 100)
		return refuse(expected, "a percentage above 0 and up to 100, such as 0.5%%");
	settings->offcpu_budget = percent / 100;
	return 0;
}

/* Returns the bytes in a unit such as "M", "MB" or "MiB", or 0. */
static uint64_t unit_bytes(const char *unit)
{
	static const char *const spellings[][3] = { { "", "B", "B" },
						    { "K", "KB", "KiB" },
						    { "M", "MB", "MiB" },
						    { "G", "GB", "GiB" },
						    { "T", "TB", "TiB" } };

	for (size_t power = 0; power < COUNT_OF(spellings); power++)
		for (size_t i = 0; i < COUNT_OF(spellings[0]); i++)
			if (strcasecmp(unit, spellings[power][i]) == 0)
				return UINT64_C(1) << 10 * power;
	return 0;
}

static int parse_max_memory(struct settings *settings, const char *value, struct buffer *expected)
{
	double count;
	const char *unit = parse_decimal(value, &count);
	double bytes = unit ? count * (double)unit_bytes(unit) : 0;

	if (!(bytes >= COLLECTOR_MIN_MEMORY_BYTES && bytes <= (double)unit_bytes("T")))
		return refuse(expected, "a size from %dM to 1T, such as 256M or 1.5G",
			      COLLECTOR_MIN_MEMORY_BYTES >> 20);
	settings->max_memory_bytes = (uint64_t)bytes;
	return 0;
}

static int parse_cgroup(struct settings *settings, const char *value, struct buffer *expected)
{
	if (!*value)
		return refuse(expected, "the path of a cgroup v2 directory");
	if (settings->cgroups.count == COLLECTOR_MAX_CGROUPS)
		return refuse(expected, "at most %d cgroups", COLLECTOR_MAX_CGROUPS);
	array_push(&settings->cgroups, value);
	return 0;
}

static int parse_pid(struct settings *settings, const char *value, struct buffer *expected)
{
	uint64_t pid;

	if (text_parse_number(value, 1, INT_MAX, &pid) < 0)
		return refuse(expected, "one process ID, and repeat the flag for more");
	if (settings->pids.count == COLLECTOR_MAX_PIDS)
		return refuse(expected, "at most %d processes", COLLECTOR_MAX_PIDS);
	array_push(&settings->pids, (pid_t)pid);
	return 0;
}

static int parse_data_dir(struct settings *settings, const char *value, struct buffer *expected)
{
	if (!*value)
		return refuse(expected, "the path of a directory");
	settings->data_dir = value;
	return 0;
}

#define SWITCH(field) .switch_offset = offsetof(struct settings, field)

static const struct flag flags[] = {
	{ "listen", "ADDRESS", "127.0.0.1:9747", FLAGS_SERVE, parse_listen,
	  .help = LISTENER_SYNTAX "; port 0 picks a free one" },
	{ "no-auth", .commands = FLAGS_SERVE, SWITCH(no_auth),
	  .help = "Allow an address other than loopback; whoever reaches it sees every profile" },
	{ "frequency", "HZ", "99", FLAGS_SERVE, parse_frequency,
	  .help = "CPU samples a second on each CPU" },
	{ "offcpu-budget", "PERCENT", "0.5%", FLAGS_SERVE, parse_budget,
	  .help = "The share of each CPU that taking the stacks of waits may use" },
	{ "cgroup", "PATH", NULL, FLAGS_SERVE, parse_cgroup,
	  .help = "Profile only this cgroup v2 directory and its subtree; repeatable" },
	{ "pid", "PID", NULL, FLAGS_SERVE, parse_pid,
	  .help = "Profile only this process and its descendants; repeatable" },
	{ "data-dir", "DIR", NULL, FLAGS_SERVE, parse_data_dir,
	  .help = "Where to keep files (default $STATE_DIRECTORY, else " DEFAULT_DATA_DIR ")" },
	{ "max-memory", "SIZE", "256M", FLAGS_SERVE, parse_max_memory,
	  .help = "Memory for the daemon, its helpers and its BPF maps" },
	{ "allow-unsafe-kernel", .commands = FLAGS_SERVE | FLAGS_CHECK, SWITCH(allow_unsafe_kernel),
	  .help = "Accept a kernel that is known to lock up when BPF reads user memory" },
	{ "help", .commands = FLAGS_SERVE | FLAGS_CHECK, SWITCH(wants_help),
	  .help = "Show this help" },
};

static int apply(const struct flag *flag, const char *value, struct settings *settings,
		 struct buffer *problem)
{
	auto_buffer expected = { 0 };

	if (!flag->value_name)
		*(bool *)((char *)settings + flag->switch_offset) = true;
	else if (flag->parse(settings, value, &expected) < 0)
		return refuse(problem, "--%s cannot be \"%.128s\": give %s", flag->name, value,
			      expected.data);
	return 0;
}

/* @code is what getopt returned for @argument. */
static int refuse_argument(int code, const char *argument, struct buffer *problem)
{
	if (code == CODE_NOT_A_FLAG)
		return refuse(problem, "unexpected argument \"%.128s\"", argument);
	if (optopt < CODE_FIRST_FLAG)
		return refuse(problem, "unknown flag \"%.128s\"", argument);

	const struct flag *flag = &flags[optopt - CODE_FIRST_FLAG];

	if (flag->value_name)
		return refuse(problem, "--%s needs a value, %s", flag->name, flag->value_name);
	return refuse(problem, "--%s takes no value", flag->name);
}

static int parse_arguments(const struct option *options, int argc, char **argv,
			   struct settings *settings, struct buffer *problem)
{
	int r = 0;

	optind = 0;
	for (int at = 1; r == 0; at = optind) {
		int code = getopt_long(argc, argv, "-:h", options, NULL);

		if (code == -1)
			break;
		if (code == 'h')
			settings->wants_help = true;
		else if (code >= CODE_FIRST_FLAG)
			r = apply(&flags[code - CODE_FIRST_FLAG], optarg, settings, problem);
		else
			r = refuse_argument(code, argv[at], problem);
	}
	if (r == 0 && optind < argc)
		return refuse_argument(CODE_NOT_A_FLAG, argv[optind], problem);
	return r;
}

int flags_parse(unsigned command, int argc, char **argv, struct settings *settings,
		struct buffer *problem)
{
	struct option options[COUNT_OF(flags) + 1] = { 0 }, *option = options;
	const char *state_dir = getenv("STATE_DIRECTORY");

	settings->data_dir = state_dir && *state_dir ? state_dir : DEFAULT_DATA_DIR;
	for (int i = 0; i < (int)COUNT_OF(flags); i++) {
		const struct flag *flag = &flags[i];
		int argument = flag->value_name ? required_argument : no_argument;

		if (flag->default_value)
			apply(flag, flag->default_value, settings, problem);
		if (flag->commands & command)
			*option++ =
				(struct option){ flag->name, argument, NULL, CODE_FIRST_FLAG + i };
	}

	int r = parse_arguments(options, argc, argv, settings, problem);

	if (r < 0 || settings->no_auth || listener_is_local(&settings->listen))
		return r;

	auto_free char *address = listener_describe(&settings->listen);

	return refuse(problem,
		      "anyone who can reach %s could read every profile: give --listen a loopback "
		      "address or a Unix socket, or add --no-auth",
		      address);
}

void flags_print_help(unsigned command, FILE *stream)
{
	for (size_t i = 0; i < COUNT_OF(flags); i++) {
		const struct flag *flag = &flags[i];

		if (!(flag->commands & command))
			continue;
		fprintf(stream, "  --%s", flag->name);
		if (flag->value_name)
			fprintf(stream, " %s", flag->value_name);
		if (flag->default_value)
			fprintf(stream, " (default %s)", flag->default_value);
		fprintf(stream, "\n      %s\n", flag->help);
	}
}

void settings_clear(struct settings *settings)
{
	array_free(&settings->cgroups);
	array_free(&settings->pids);
}
