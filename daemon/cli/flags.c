#include "cli/flags.h"

#include <errno.h>
#include <limits.h>

#include "base/text.h"
#include "collect/collector.h"

#define refuse(problem, ...) (buffer_printf(problem, __VA_ARGS__), -EINVAL)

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

static int parse_idle_rules(struct settings *settings, const char *value, struct buffer *expected)
{
	if (!*value)
		return refuse(expected, "the path of a file");
	settings->idle_rules = value;
	return 0;
}

#define SWITCH(field) .switch_offset = offsetof(struct settings, field)

const struct flag flag_table[] = {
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
	{ "idle-rules", "FILE", NULL, FLAGS_SERVE, parse_idle_rules,
	  .help = "Rules of your own for which waits are idle, tried before the built-in ones" },
	{ "max-memory", "SIZE", "256M", FLAGS_SERVE, parse_max_memory,
	  .help = "Memory for the daemon, its helpers and its BPF maps" },
	{ "jvm-attach", .commands = FLAGS_SERVE, SWITCH(jvm_attach),
	  .help = "Ask running JVMs for the names of their compiled code" },
	{ "allow-unsafe-kernel", .commands = FLAGS_SERVE | FLAGS_CHECK, SWITCH(allow_unsafe_kernel),
	  .help = "Accept a kernel that is known to lock up when BPF reads user memory" },
	{ "help", .commands = FLAGS_SERVE | FLAGS_CHECK, SWITCH(wants_help),
	  .help = "Show this help" },
};

const size_t flag_count = COUNT_OF(flag_table);

void settings_clear(struct settings *settings)
{
	array_free(&settings->cgroups);
	array_free(&settings->pids);
}
