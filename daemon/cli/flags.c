#include "cli/flags.h"

#include <errno.h>
#include <glib.h>
#include <grp.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "collect/collector.h"
#include "history/store.h"
#include "query/moment.h"
#include "terminal/activity.h"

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
static int parse_share(const char *value, int max_percent, double *share, struct buffer *expected)
{
	double percent;
	const char *unit = parse_decimal(value, &percent);

	if (!unit || strcmp(unit, "%") != 0 || percent <= 0 || percent > max_percent)
		return refuse(expected, "a percentage above 0 and up to %d, such as 0.5%%",
			      max_percent);
	*share = percent / 100;
	return 0;
}

static int parse_budget(struct settings *settings, const char *value, struct buffer *expected)
{
	return parse_share(value, 100, &settings->offcpu_budget, expected);
}

static int parse_probe_budget(struct settings *settings, const char *value, struct buffer *expected)
{
	return parse_share(value, 100000, &settings->probe_budget, expected);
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

static bool parse_size(const char *value, uint64_t min_bytes, uint64_t *size_bytes)
{
	double count;
	const char *unit = parse_decimal(value, &count);
	double bytes = unit ? count * (double)unit_bytes(unit + strspn(unit, " ")) : 0;

	if (!(bytes >= (double)min_bytes && bytes <= (double)unit_bytes("T")))
		return false;
	*size_bytes = (uint64_t)bytes;
	return true;
}

static int parse_max_memory(struct settings *settings, const char *value, struct buffer *expected)
{
	if (!parse_size(value, COLLECTOR_MIN_MEMORY_BYTES, &settings->max_memory_bytes))
		return refuse(expected, "a size from %dM to 1T, such as 256M or 1.5G",
			      COLLECTOR_MIN_MEMORY_BYTES >> 20);
	return 0;
}

static int parse_max_disk(struct settings *settings, const char *value, struct buffer *expected)
{
	if (!parse_size(value, STORE_MIN_DISK_BYTES, &settings->max_disk_bytes))
		return refuse(expected, "a size from %dK to 1T, such as 500M or 1.5G",
			      STORE_MIN_DISK_BYTES >> 10);
	return 0;
}

/* The unit is required, since a bare 7 meant as days would delete the history. */
static int parse_retention(struct settings *settings, const char *value, struct buffer *expected)
{
	if (!moment_parse_duration(value, 0, &settings->retention_ns) ||
	    settings->retention_ns < NS_PER_S)
		return refuse(expected,
			      "a duration of at least 1s with its unit, such as 12h or 7d");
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

static int parse_source_dir(struct settings *settings, const char *value, struct buffer *expected)
{
	struct stat status;

	if (stat(value, &status) < 0 || !S_ISDIR(status.st_mode))
		return refuse(expected, "the path of a directory that exists");
	array_push(&settings->source_dirs, value);
	return 0;
}

static int parse_data_dir(struct settings *settings, const char *value, struct buffer *expected)
{
	if (!*value)
		return refuse(expected, "the path of a directory");
	settings->data_dir = value;
	return 0;
}

static int parse_text(const char **text, const char *value, const char *what,
		      struct buffer *expected)
{
	*text = value;
	return *value ? 0 : refuse(expected, "%s", what);
}

static int parse_output(struct settings *settings, const char *value, struct buffer *expected)
{
	return parse_text(&settings->output, value, "a file, or - for standard output", expected);
}

static int parse_base(struct settings *settings, const char *value, struct buffer *expected)
{
	return parse_text(array_extend(&settings->base_files, 1), value, "a pprof file", expected);
}

static int parse_sample_type(struct settings *settings, const char *value, struct buffer *expected)
{
	return parse_text(&settings->sample_type, value, "a name such as alloc_space", expected);
}

static int parse_url(struct settings *settings, const char *value, struct buffer *expected)
{
	settings->client.url = value;
	return client_is_url(value) ? 0 : refuse(expected, CLIENT_URL_SYNTAX);
}

static int parse_choice(unsigned *index, const char *const *choices, const char *value,
			struct buffer *expected)
{
	for (*index = 0; choices[*index]; ++*index) {
		if (strcmp(choices[*index], value) == 0)
			return 0;
		buffer_printf(expected, "%s%s", *index ? ", " : "one of ", choices[*index]);
	}
	return -EINVAL;
}

static int parse_grouping(struct settings *settings, const char *value, struct buffer *expected)
{
	return parse_choice(&settings->grouping, activity_grouping_names, value, expected);
}

static int parse_sort(struct settings *settings, const char *value, struct buffer *expected)
{
	return parse_choice(&settings->sort_column, activity_column_names, value, expected);
}

static int parse_entries(struct settings *settings, const char *value, struct buffer *expected)
{
	if (text_parse_number(value, 1, QUERY_MAX_LIMIT, &settings->max_entries) < 0)
		return refuse(expected, "a whole number from 1 to %d", QUERY_MAX_LIMIT);
	return 0;
}

static int parse_interval(struct settings *settings, const char *value, struct buffer *expected)
{
	double seconds;
	const char *unit = parse_decimal(value, &seconds);

	if (!unit || (*unit && strcmp(unit, "s") != 0) || seconds < 1 || seconds > 3600)
		return refuse(expected, "seconds, from 1 to 3600");
	settings->interval_ns = (uint64_t)(seconds * NS_PER_S);
	return 0;
}

/* Defines the parser of a flag whose value is a file's path. */
#define DEFINE_FILE_PARSER(name, field)                                                            \
	static int parse_##name(struct settings *settings, const char *value,                      \
				struct buffer *expected)                                           \
	{                                                                                          \
		return parse_text(&settings->field, value, "the path of a file", expected);        \
	}

DEFINE_FILE_PARSER(idle_rules, idle_rules)
DEFINE_FILE_PARSER(config, config)
DEFINE_FILE_PARSER(token_file, token_file)
DEFINE_FILE_PARSER(tls_cert, tls_cert)
DEFINE_FILE_PARSER(tls_key, tls_key)
DEFINE_FILE_PARSER(client_token, client.token_file)
DEFINE_FILE_PARSER(tls_ca, client.ca_file)

static int parse_host(struct settings *settings, const char *value, struct buffer *expected)
{
	if (!g_regex_match_simple("^[-\\w]+(\\.[-\\w]+)*\\z", value, G_REGEX_RAW, 0))
		return refuse(expected, "one host name without a port, such as dwell.example.com");
	array_push(&settings->hosts, value);
	return 0;
}

static int parse_socket_mode(struct settings *settings, const char *value, struct buffer *expected)
{
	guint64 mode;

	if (!g_ascii_string_to_unsigned(value, 8, 0600, 0777, &mode, NULL))
		return refuse(expected, "an octal mode from 0600 to 0777, such as 0660");
	settings->socket.mode = (mode_t)mode;
	return 0;
}

static int parse_socket_group(struct settings *settings, const char *value, struct buffer *expected)
{
	const struct group *group = getgrnam(value);
	uint64_t number = group ? group->gr_gid : 0;

	if (!group && text_parse_number(value, 0, (gid_t)-2, &number) < 0)
		return refuse(expected, "the name or number of a group that exists");
	settings->socket.has_group = true;
	settings->socket.group = (gid_t)number;
	return 0;
}

static int parse_label(struct settings *settings, const char *value, struct buffer *expected)
{
	return fixed_labels_add(&settings->labels, value, expected);
}

static int parse_push_url(struct push_address *address, const char *value, struct buffer *expected)
{
	address->url = value;
	return courier_is_url(value) ? 0 : refuse(expected, COURIER_URL_SYNTAX);
}

#define DEFINE_PUSH_PARSERS(name, target)                                                          \
	static int parse_##name##_url(struct settings *settings, const char *value,                \
				      struct buffer *expected)                                     \
	{                                                                                          \
		return parse_push_url(&settings->push.addresses[target], value, expected);         \
	}                                                                                          \
	DEFINE_FILE_PARSER(name##_auth, push.addresses[target].auth_file)                          \
	DEFINE_FILE_PARSER(name##_tenant, push.addresses[target].tenant_file)                      \
	DEFINE_FILE_PARSER(name##_ca, push.addresses[target].ca_file)

DEFINE_PUSH_PARSERS(pyroscope, PUSH_PYROSCOPE)
DEFINE_PUSH_PARSERS(otlp, PUSH_OTLP)

static int parse_push_age(struct settings *settings, const char *value, struct buffer *expected)
{
	if (!moment_parse_duration(value, 0, &settings->push.max_age_ns) ||
	    settings->push.max_age_ns < 60 * NS_PER_S)
		return refuse(expected, "a duration of at least 1m with its unit, such as 1h");
	return 0;
}

static int parse_push_labels(struct settings *settings, const char *value, struct buffer *expected)
{
	g_auto(GStrv) names = g_strsplit(value, ",", -1);

	for (char **name = names; *name; name++) {
		int key = label_find(g_strstrip(*name));

		if (key < 0 || label_table[key].is_number || label_table[key].is_of_waker)
			return refuse(expected,
				      "names of labels that are no numbers, such as comm,k8s_pod");
		settings->push.extra_labels |= LABEL_BIT(key);
	}
	return 0;
}

#define SWITCH(field) .switch_offset = offsetof(struct settings, field)

#define PUSH_AUTH_HELP "Its credentials: a token, USER:PASSWORD, or lines of headers"
#define PUSH_TENANT_HELP "Its tenant's ID, for the header X-Scope-OrgID"
#define PUSH_CA_HELP "Trust these certificates for it, in PEM (default the system's)"

const struct flag flag_table[] = {
	{ "output", "FILE", NULL, FLAGS_RECORD | FLAGS_REPORT | FLAGS_QUERY, parse_output,
	  .letter = "o",
	  .help = "Write to this file, whose extension chooses the format; - is standard output" },
	{ "as-root", .commands = FLAGS_RECORD, SWITCH(as_root),
	  .help = "Under sudo, run the command as root and not as the user who called sudo" },
	{ "base", "FILE", NULL, FLAGS_REPORT, parse_base,
	  .help = "Show the difference from this profile", .is_repeatable = true },
	{ "unscaled", .commands = FLAGS_REPORT, SWITCH(keeps_base_unscaled),
	  .help = "Subtract the base as it is, as for two runs of one job, and not scaled to the same duration" },
	{ "sample-type", "NAME", NULL, FLAGS_REPORT, parse_sample_type,
	  .help = "Which of the files' values is the weight, such as alloc_space (default the files' own)" },
	{ "url", "URL", "http://" DEFAULT_ADDRESS, FLAGS_CLIENTS, parse_url,
	  .help = "The daemon: " CLIENT_URL_SYNTAX },
	{ "token-file", "FILE", NULL, FLAGS_CLIENTS, parse_client_token,
	  .help = "The file that holds the daemon's token" },
	{ "tls-ca", "FILE", NULL, FLAGS_CLIENTS, parse_tls_ca,
	  .help = "Trust these certificates, in PEM, for an https URL (default the system's)" },
	{ "all", .commands = FLAGS_STALLS, SWITCH(shows_idle), .letter = "a",
	  .help = "Show idle waits too" },
	{ "entries", "N", "20", FLAGS_STALLS, parse_entries,
	  .help = "Print at most this many different stacks" },
	{ "json", .commands = FLAGS_STALLS | FLAGS_THREADS, SWITCH(wants_json),
	  .help = "Print the daemon's JSON" },
	{ "by", "ROWS", "process", FLAGS_TOP, parse_grouping, .choices = activity_grouping_names,
	  .help = "What a row stands for" },
	{ "sort", "COLUMN", "running", FLAGS_TOP, parse_sort, .choices = activity_column_names,
	  .help = "What orders the rows" },
	{ "interval", "SECONDS", "2", FLAGS_TOP, parse_interval,
	  .help = "The time between updates" },
	{ "config", "FILE", NULL, FLAGS_CONFIGURED, parse_config, .is_not_a_key = true,
	  .help = "Lines of KEY = VALUE, whose keys are the flags of serve; flags win (default " DEFAULT_CONFIG
		  ", if it exists)" },
	{ "listen", "ADDRESS", DEFAULT_ADDRESS, FLAGS_SERVE, parse_listen,
	  .help = LISTENER_SYNTAX "; port 0 picks a free one" },
	{ "socket-mode", "MODE", NULL, FLAGS_SERVE, parse_socket_mode,
	  .help = "The Unix socket's mode (default 0600, or 0660 with --socket-group)" },
	{ "socket-group", "GROUP", NULL, FLAGS_SERVE, parse_socket_group,
	  .help = "The Unix socket's group" },
	{ "token-file", "FILE", NULL, FLAGS_CONFIGURED, parse_token_file,
	  .help = "Answer only clients that send the token in this file, as a bearer token or a password" },
	{ "tls-cert", "FILE", NULL, FLAGS_CONFIGURED, parse_tls_cert,
	  .help = "Serve HTTPS with this certificate and its chain, in PEM" },
	{ "tls-key", "FILE", NULL, FLAGS_CONFIGURED, parse_tls_key,
	  .help = "The certificate's private key, in PEM" },
	{ "allow-host", "NAME", NULL, FLAGS_SERVE, parse_host, .is_repeatable = true,
	  .help = "A name by which clients or a reverse proxy know dwell" },
	{ "no-auth", .commands = FLAGS_SERVE, SWITCH(no_auth),
	  .help = "Allow an address other than loopback without a token; whoever reaches it sees every profile" },
	{ "frequency", "HZ", "99", FLAGS_COLLECTORS, parse_frequency,
	  .help = "CPU samples a second on each CPU" },
	{ "offcpu-budget", "PERCENT", "0.5%", FLAGS_COLLECTORS, parse_budget,
	  .help = "The share of each CPU that taking the stacks of waits may use" },
	{ "allow-probes", .commands = FLAGS_SERVE, SWITCH(allow_probes),
	  .help = "Permit type=event and type=calls; needs a token, a Unix socket or --no-auth" },
	{ "probe-budget", "PERCENT", "25%", FLAGS_COLLECTORS, parse_probe_budget,
	  .help = "The share of one CPU past which a request's probes are detached" },
	{ "cgroup", "PATH", NULL, FLAGS_COLLECTORS, parse_cgroup,
	  .help = "Profile only this cgroup v2 directory and its subtree", .is_repeatable = true },
	{ "pid", "PID", NULL, FLAGS_COLLECTORS, parse_pid,
	  .help = "Profile only this process and its descendants", .is_repeatable = true },
	{ "data-dir", "DIR", NULL, FLAGS_SERVE, parse_data_dir,
	  .help = "Where to keep files (default $STATE_DIRECTORY, else " DEFAULT_DATA_DIR ")" },
	{ "source-dir", "DIR", NULL, FLAGS_SERVE, parse_source_dir,
	  .help = "Show source text from this directory on the web page", .is_repeatable = true },
	{ "idle-rules", "FILE", NULL, FLAGS_COLLECTORS | FLAGS_CHECK, parse_idle_rules,
	  .help = "Rules of your own for which waits are idle, tried before the built-in ones" },
	{ "retention", "DURATION", "7d", FLAGS_SERVE, parse_retention,
	  .help = "How long to keep the history" },
	{ "max-disk", "SIZE", "1G", FLAGS_SERVE, parse_max_disk,
	  .help = "Disk space for the history, whose older part loses detail to fit" },
	{ "max-memory", "SIZE", "256M", FLAGS_COLLECTORS, parse_max_memory,
	  .help = "Memory for dwell, its helpers and its BPF maps" },
	{ "label", "NAME=VALUE", NULL, FLAGS_COLLECTORS, parse_label, .is_repeatable = true,
	  .help = "Add this label to all output" },
	{ "pyroscope-url", "URL", NULL, FLAGS_SERVE, parse_pyroscope_url,
	  .help = "Push profiles to the Pyroscope at this base URL" },
	{ "pyroscope-auth-file", "FILE", NULL, FLAGS_SERVE, parse_pyroscope_auth,
	  .help = PUSH_AUTH_HELP },
	{ "pyroscope-tenant-file", "FILE", NULL, FLAGS_SERVE, parse_pyroscope_tenant,
	  .help = PUSH_TENANT_HELP },
	{ "pyroscope-ca-file", "FILE", NULL, FLAGS_SERVE, parse_pyroscope_ca,
	  .help = PUSH_CA_HELP },
	{ "otlp-url", "URL", NULL, FLAGS_SERVE, parse_otlp_url,
	  .help = "Push profiles by OTLP/HTTP to this base URL" },
	{ "otlp-auth-file", "FILE", NULL, FLAGS_SERVE, parse_otlp_auth, .help = PUSH_AUTH_HELP },
	{ "otlp-tenant-file", "FILE", NULL, FLAGS_SERVE, parse_otlp_tenant,
	  .help = PUSH_TENANT_HELP },
	{ "otlp-ca-file", "FILE", NULL, FLAGS_SERVE, parse_otlp_ca, .help = PUSH_CA_HELP },
	{ "push-max-age", "DURATION", "1h", FLAGS_SERVE, parse_push_age,
	  .help = "After an outage, skip the windows that are older than this" },
	{ "push-labels", "A,B", NULL, FLAGS_SERVE, parse_push_labels,
	  .help = "Push these labels too, such as comm or k8s_pod; each value makes series on the server" },
	{ "no-runtime-flags", .commands = FLAGS_RECORD, SWITCH(no_runtime_flags),
	  .help = "Do not have the command's Node.js, Java and .NET name their compiled code" },
	{ "jvm-attach", .commands = FLAGS_COLLECTORS, SWITCH(jvm_attach),
	  .help = "Ask running JVMs for the names of their compiled code" },
	{ "allow-unsafe-kernel", .commands = FLAGS_COLLECTORS | FLAGS_CHECK,
	  SWITCH(allow_unsafe_kernel),
	  .help = "Accept a kernel that is known to lock up when BPF reads user memory" },
	{ "help", .commands = FLAGS_ALL, SWITCH(wants_help), .letter = "h", .is_not_a_key = true,
	  .help = "Show this help" },
};

const size_t flag_count = COUNT_OF(flag_table);

int flag_apply(const struct flag *flag, struct settings *settings, const char *value,
	       struct buffer *problem)
{
	auto_buffer expected = { 0 };

	if (!flag->value_name) {
		*(bool *)((char *)settings + flag->switch_offset) = true;
		return 0;
	}
	if (flag->parse(settings, value, &expected) == 0)
		return 0;

	/* What comes before it may be a URL's password. */
	const char *at_sign = strrchr(value, '@');

	return refuse(problem, "%s cannot be \"%s%.128s\": give %s", flag->name,
		      at_sign ? "..." : "", at_sign ?: value, expected.data);
}

void settings_clear(struct settings *settings)
{
	array_foreach(text, &settings->texts)
		free(*text);
	array_free(&settings->texts);
	array_free(&settings->given);
	array_free(&settings->hosts);
	fixed_labels_clear(&settings->labels);
	buffer_clear(&settings->config_problem);
	array_free(&settings->cgroups);
	array_free(&settings->pids);
	array_free(&settings->base_files);
	array_free(&settings->operands);
	query_clear(&settings->parameters);
	array_free(&settings->source_dirs);
}
