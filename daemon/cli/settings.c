#include "cli/settings.h"

#include <glib.h>
#include <grp.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/problem.h"
#include "base/text.h"
#include "cli/terminal/activity.h"
#include "cli/typed.h"
#include "collector/kernel/options.h"
#include "server/query/moment.h"
#include "server/store/store.h"

int setting_parse_listen(struct settings *settings, const char *value, struct buffer *expected)
{
	int r = listener_parse(value, &settings->listen);

	if (r == -ENAMETOOLONG)
		return refuse(expected, "a socket path of at most %zu bytes",
			      sizeof(settings->listen.local.sun_path) - 1);
	return r < 0 ? refuse(expected, LISTENER_SYNTAX) : 0;
}

int setting_parse_frequency(struct settings *settings, const char *value, struct buffer *expected)
{
	size_t length = strspn(value, G_CSET_DIGITS);
	auto_free char *digits = g_strndup(value, length);
	uint64_t hz;

	if ((value[length] && !typed_is_choice(value + length, "hz")) ||
	    text_parse_number(digits, 1, COLLECTOR_MAX_FREQUENCY_HZ, &hz) < 0)
		return refuse(expected, "a whole number from 1 to %d", COLLECTOR_MAX_FREQUENCY_HZ);
	settings->frequency_hz = (unsigned)hz;
	return 0;
}

/* Reads digits with an optional fraction. Returns what follows them and any spaces, or NULL. */
static const char *parse_decimal(const char *text, double *number)
{
	char *end;

	*number = strtod(text, &end);
	if (end == text || end != text + strspn(text, "0123456789."))
		return NULL;
	return end + strspn(end, " ");
}

/* The sign is required, since a bare 0.5 could as well mean half. */
static bool parse_percent(const char *value, double *percent)
{
	const char *unit = parse_decimal(value, percent);

	return unit && strcmp(unit, "%") == 0;
}

int setting_parse_fail_above(struct settings *settings, const char *value, struct buffer *expected)
{
	if (!parse_percent(value + (*value == '+'), &settings->max_growth_percent))
		return refuse(expected, "a percentage from 0 up with its sign, such as 10%%");
	settings->limits_growth = true;
	return 0;
}

static int parse_share(const char *value, int max_percent, double *share, struct buffer *expected)
{
	double percent;

	if (!parse_percent(value, &percent) || percent <= 0 || percent > max_percent)
		return refuse(expected, "a percentage above 0 and up to %d, such as 0.5%%",
			      max_percent);
	*share = percent / 100;
	return 0;
}

int setting_parse_budget(struct settings *settings, const char *value, struct buffer *expected)
{
	return parse_share(value, 100, &settings->offcpu_budget, expected);
}

int setting_parse_probe_budget(struct settings *settings, const char *value,
			       struct buffer *expected)
{
	return parse_share(value, 100000, &settings->probe_budget, expected);
}

/* Returns the bytes in a unit such as "M", "Mi", "MB" or "MiB", or 0. */
static uint64_t unit_bytes(const char *unit)
{
	static const char *const spellings[][4] = { { "", "B", "byte", "bytes" },
						    { "K", "Ki", "KB", "KiB" },
						    { "M", "Mi", "MB", "MiB" },
						    { "G", "Gi", "GB", "GiB" },
						    { "T", "Ti", "TB", "TiB" } };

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
	double bytes = unit ? count * (double)unit_bytes(unit) : 0;

	if (!(bytes >= (double)min_bytes && bytes <= (double)unit_bytes("T")))
		return false;
	*size_bytes = (uint64_t)bytes;
	return true;
}

int setting_parse_max_memory(struct settings *settings, const char *value, struct buffer *expected)
{
	if (!parse_size(value, COLLECTOR_MIN_MEMORY_BYTES, &settings->max_memory_bytes))
		return refuse(expected, "a size from %dM to 1T, such as 256M or 1.5G",
			      COLLECTOR_MIN_MEMORY_BYTES >> 20);
	return 0;
}

int setting_parse_max_disk(struct settings *settings, const char *value, struct buffer *expected)
{
	if (!parse_size(value, STORE_MIN_DISK_BYTES, &settings->max_disk_bytes))
		return refuse(expected, "a size from %dK to 1T, such as 500M or 1.5G",
			      STORE_MIN_DISK_BYTES >> 10);
	return 0;
}

/* The unit is required, since a bare 7 meant as days would delete the history. */
int setting_parse_retention(struct settings *settings, const char *value, struct buffer *expected)
{
	if (!moment_parse_duration(value, 0, &settings->retention_ns) ||
	    settings->retention_ns < NS_PER_S)
		return refuse(expected,
			      "a duration of at least 1s with its unit, such as 12h or 7d");
	return 0;
}

int setting_parse_cgroup(struct settings *settings, const char *value, struct buffer *expected)
{
	if (!*value)
		return refuse(expected, "the path of a cgroup v2 directory");
	if (settings->cgroups.count == COLLECTOR_MAX_CGROUPS)
		return refuse(expected, "at most %d cgroups", COLLECTOR_MAX_CGROUPS);
	array_push(&settings->cgroups, value);
	return 0;
}

int setting_parse_pid(struct settings *settings, const char *value, struct buffer *expected)
{
	uint64_t pid;

	if (text_parse_number(value, 1, INT_MAX, &pid) < 0)
		return refuse(expected, "one process ID, and repeat the flag for more");
	if (settings->pids.count == COLLECTOR_MAX_PIDS)
		return refuse(expected, "at most %d processes", COLLECTOR_MAX_PIDS);
	array_push(&settings->pids, (pid_t)pid);
	return 0;
}

int setting_parse_source_dir(struct settings *settings, const char *value, struct buffer *expected)
{
	struct stat status;

	if (stat(value, &status) < 0 || !S_ISDIR(status.st_mode))
		return refuse(expected, "the path of a directory that exists");
	array_push(&settings->source_dirs, value);
	return 0;
}

int setting_parse_data_dir(struct settings *settings, const char *value, struct buffer *expected)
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

int setting_parse_path(const char **path, const char *value, struct buffer *expected)
{
	return parse_text(path, value, "the path of a file", expected);
}

int setting_parse_output(struct settings *settings, const char *value, struct buffer *expected)
{
	return parse_text(&settings->output, value, "a file, or - for standard output", expected);
}

int setting_parse_base(struct settings *settings, const char *value, struct buffer *expected)
{
	return parse_text(array_extend(&settings->base_files, 1), value, "a pprof file", expected);
}

int setting_parse_sample_type(struct settings *settings, const char *value, struct buffer *expected)
{
	return parse_text(&settings->sample_type, value, "a name such as alloc_space", expected);
}

int setting_parse_url(struct settings *settings, const char *value, struct buffer *expected)
{
	settings->client.url = value;
	return client_is_url(value) ? 0 : refuse(expected, CLIENT_URL_SYNTAX);
}

static int parse_choice(unsigned *index, const char *const *choices, const char *value,
			struct buffer *expected)
{
	for (*index = 0; choices[*index]; ++*index) {
		if (typed_is_choice(value, choices[*index]))
			return 0;
		buffer_printf(expected, "%s%s", *index ? ", " : "one of ", choices[*index]);
	}
	return -EINVAL;
}

int setting_parse_grouping(struct settings *settings, const char *value, struct buffer *expected)
{
	return parse_choice(&settings->grouping, activity_grouping_names, value, expected);
}

int setting_parse_sort(struct settings *settings, const char *value, struct buffer *expected)
{
	return parse_choice(&settings->sort_column, activity_column_names, value, expected);
}

int setting_parse_log_level(struct settings *settings, const char *value, struct buffer *expected)
{
	return parse_choice(&settings->log_level, log_level_names, value, expected);
}

int setting_parse_entries(struct settings *settings, const char *value, struct buffer *expected)
{
	if (text_parse_number(value, 1, QUERY_MAX_LIMIT, &settings->max_entries) < 0)
		return refuse(expected, "a whole number from 1 to %d", QUERY_MAX_LIMIT);
	return 0;
}

int setting_parse_interval(struct settings *settings, const char *value, struct buffer *expected)
{
	if (!moment_parse_duration(value, NS_PER_S, &settings->interval_ns) ||
	    settings->interval_ns < NS_PER_S || settings->interval_ns > 3600 * NS_PER_S)
		return refuse(expected, "seconds, from 1 to 3600");
	return 0;
}

int setting_parse_host(struct settings *settings, const char *value, struct buffer *expected)
{
	if (!g_regex_match_simple("^[-\\w]+(\\.[-\\w]+)*\\z", value, G_REGEX_RAW, 0))
		return refuse(expected, "one host name without a port, such as dwell.example.com");
	array_push(&settings->hosts, value);
	return 0;
}

int setting_parse_socket_mode(struct settings *settings, const char *value, struct buffer *expected)
{
	guint64 mode;

	if (!g_ascii_string_to_unsigned(value, 8, 0600, 0777, &mode, NULL))
		return refuse(expected, "an octal mode from 0600 to 0777, such as 0660");
	settings->socket.mode = (mode_t)mode;
	return 0;
}

int setting_parse_socket_group(struct settings *settings, const char *value,
			       struct buffer *expected)
{
	const struct group *group = getgrnam(value);
	uint64_t number = group ? group->gr_gid : 0;

	if (!group && text_parse_number(value, 0, (gid_t)-2, &number) < 0)
		return refuse(expected, "the name or number of a group that exists");
	settings->socket.has_group = true;
	settings->socket.group = (gid_t)number;
	return 0;
}

int setting_parse_label(struct settings *settings, const char *value, struct buffer *expected)
{
	return fixed_labels_add(&settings->labels, value, expected);
}

static int parse_push_url(struct push_address *address, const char *value, struct buffer *expected)
{
	address->url = value;
	return courier_is_url(value) ? 0 : refuse(expected, COURIER_URL_SYNTAX);
}

int setting_parse_pyroscope_url(struct settings *settings, const char *value,
				struct buffer *expected)
{
	return parse_push_url(&settings->push.addresses[PUSH_PYROSCOPE], value, expected);
}

int setting_parse_otlp_url(struct settings *settings, const char *value, struct buffer *expected)
{
	return parse_push_url(&settings->push.addresses[PUSH_OTLP], value, expected);
}

int setting_parse_push_age(struct settings *settings, const char *value, struct buffer *expected)
{
	if (!moment_parse_duration(value, 0, &settings->push.max_age_ns) ||
	    settings->push.max_age_ns < 60 * NS_PER_S)
		return refuse(expected, "a duration of at least 1m with its unit, such as 1h");
	return 0;
}

int setting_parse_push_labels(struct settings *settings, const char *value, struct buffer *expected)
{
	auto_free char *list = typed_label_names(value);
	g_auto(GStrv) names = g_strsplit(list, ",", -1);

	for (char **name = names; *name; name++) {
		int key = label_find(g_strstrip(*name));

		if (key < 0 || label_table[key].is_number || sample_kind_owning(key) >= 0)
			return refuse(expected,
				      "names of labels that are no numbers, such as comm,k8s_pod");
		settings->push.extra_labels |= LABEL_BIT(key);
	}
	return 0;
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
