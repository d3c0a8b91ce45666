/* The commands' own flags: one table that parsing, help, the man page and completion all read.
 * options.h adds the parameters of requests to them. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/buffer.h"
#include "client/client.h"
#include "http/listener.h"
#include "profile/fixed_labels.h"
#include "push/pusher.h"
#include "query/query.h"

#define DEFAULT_DATA_DIR "/var/lib/dwell"
#define DEFAULT_CONFIG "/etc/dwell/dwell.conf"
#define DEFAULT_ADDRESS "127.0.0.1:9747"

/* Commands, as members of a set. */
enum {
	FLAGS_SERVE = 1 << 0,
	FLAGS_CHECK = 1 << 1,
	FLAGS_RECORD = 1 << 2,
	FLAGS_REPORT = 1 << 3,
	FLAGS_QUERY = 1 << 4,
	FLAGS_STALLS = 1 << 5,
	FLAGS_THREADS = 1 << 6,
	FLAGS_TOP = 1 << 7,
	FLAGS_OTHERS = 1 << 8, /* that take only --help */

	FLAGS_COLLECTORS = FLAGS_SERVE | FLAGS_RECORD,
	FLAGS_CONFIGURED = FLAGS_SERVE | FLAGS_CHECK,
	FLAGS_CLIENTS = FLAGS_QUERY | FLAGS_STALLS | FLAGS_THREADS | FLAGS_TOP,
	FLAGS_ALL = 2 * FLAGS_OTHERS - 1,
};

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
	bool jvm_attach, no_runtime_flags;
	struct fixed_labels labels;
	struct push_settings push;
	bool wants_help;

	const char *output, *sample_type;
	struct client_options client;
	ARRAY(const char *) base_files;
	bool as_root, shows_idle, wants_json, keeps_base_unscaled;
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

struct flag {
	const char *name;
	const char *value_name; /* NULL for a switch */
	const char *default_value;
	unsigned commands;
	/* Returns 0, or -EINVAL with what it takes in @expected. */
	int (*parse)(struct settings *settings, const char *value, struct buffer *expected);
	const char *help;
	const char *const *choices; /* all its values and then NULL, if they are a closed set */
	const char *letter;         /* of its short form, or NULL */
	unsigned switch_offset;     /* of a bool in struct settings */
	bool is_repeatable, is_not_a_key;
};

extern const struct flag flag_table[];
extern const size_t flag_count;

/* Takes a value, which must outlive @settings, or NULL for a switch. Returns 0, or -EINVAL with a
 * sentence in @problem that starts with the flag's bare name. */
int flag_apply(const struct flag *flag, struct settings *settings, const char *value,
	       struct buffer *problem);

void settings_clear(struct settings *settings);
