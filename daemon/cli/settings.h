/* What the command line and the configuration file have chosen, and the parsers of its values. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/buffer.h"
#include "cli/client/client.h"
#include "profile/fixed_labels.h"
#include "server/http/listener.h"
#include "server/push/pusher.h"
#include "server/query/query.h"

struct flag;

/* Starts as all zeroes. Its strings point into the arguments, the environment or its texts. */
struct settings {
	union listener_address listen;
	struct listener_permissions socket;
	bool no_auth, allow_probes;
	const char *token_file, *tls_cert, *tls_key;
	ARRAY(const char *) hosts;
	unsigned frequency_hz;
	double offcpu_budget, probe_budget;
	ARRAY(const char *) cgroups;
	ARRAY(pid_t) pids;
	const char *data_dir;
	const char *idle_rules;
	ARRAY(const char *) source_dirs;
	uint64_t max_memory_bytes;
	uint64_t retention_ns, max_disk_bytes;
	bool allow_unsafe_kernel;
	unsigned log_level; /* enum log_level */
	bool may_attach, no_runtime_flags;
	struct fixed_labels labels;
	struct push_settings push;
	bool wants_help;

	const char *output, *sample_type;
	struct client_options client;
	ARRAY(const char *) base_files;
	bool as_root, waits_for_all, shows_idle, wants_json, keeps_base_unscaled, scales_base;
	bool limits_growth;
	double max_growth_percent;
	unsigned grouping, sort_column; /* enum activity_grouping and activity_column */
	uint64_t interval_ns, max_entries;

	const char *config;
	struct buffer config_problem;     /* kept for `dwell check` to report */
	ARRAY(const struct flag *) given; /* on the command line */
	ARRAY(char *) texts;

	const char *command_name;
	/* Files, or a command line. If there are any, NULL follows them. */
	ARRAY(char *) operands;
	/* The flags that are parameters of a request. It has not been finished. */
	struct query parameters;
};

#define auto_settings __attribute__((cleanup(settings_clear))) struct settings

void settings_clear(struct settings *settings);

/* Stores @value, which must outlive @settings. Returns 0, or -EINVAL with what it takes in
 * @expected. */
typedef int setting_parse_fn(struct settings *settings, const char *value, struct buffer *expected);

setting_parse_fn setting_parse_listen, setting_parse_frequency, setting_parse_log_level,
	setting_parse_budget, setting_parse_probe_budget, setting_parse_max_memory,
	setting_parse_max_disk, setting_parse_retention, setting_parse_cgroup, setting_parse_pid,
	setting_parse_source_dir, setting_parse_data_dir, setting_parse_output, setting_parse_base,
	setting_parse_sample_type, setting_parse_url, setting_parse_grouping, setting_parse_sort,
	setting_parse_entries, setting_parse_interval, setting_parse_host,
	setting_parse_socket_mode, setting_parse_socket_group, setting_parse_label,
	setting_parse_pyroscope_url, setting_parse_otlp_url, setting_parse_push_age,
	setting_parse_push_labels, setting_parse_fail_above;

/* The same for any member that is the path of a file. */
int setting_parse_path(const char **path, const char *value, struct buffer *expected);
