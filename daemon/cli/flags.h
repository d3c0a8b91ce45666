/* The commands' own flags: one table that parsing, help, the man page and completion all read.
 * options.h adds the parameters of requests to them. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/buffer.h"
#include "http/listener.h"
#include "query/query.h"

#define DEFAULT_DATA_DIR "/var/lib/dwell"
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
	FLAGS_CLIENTS = FLAGS_QUERY | FLAGS_STALLS | FLAGS_THREADS | FLAGS_TOP,
	FLAGS_ALL = 2 * FLAGS_OTHERS - 1,
};

/* Starts as all zeroes. Its strings point into the arguments or the environment. */
struct settings {
	union listener_address listen;
	bool no_auth;
	unsigned frequency_hz;
	double offcpu_budget;
	ARRAY(const char *) cgroups;
	ARRAY(pid_t) pids;
	const char *data_dir;
	const char *idle_rules;
	ARRAY(const char *) source_dirs;
	uint64_t max_memory_bytes;
	uint64_t retention_ns, max_disk_bytes;
	bool allow_unsafe_kernel;
	bool jvm_attach, no_runtime_flags;
	bool wants_help;

	const char *output, *url, *sample_type;
	ARRAY(const char *) base_files;
	bool as_root, shows_idle, wants_json, keeps_base_unscaled;
	unsigned grouping, sort_column; /* enum activity_grouping and activity_column */
	uint64_t interval_ns, max_entries;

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
	size_t switch_offset; /* of a bool in struct settings */
	const char *help;
	const char *const *choices; /* all its values and then NULL, if they are a closed set */
	const char *letter;         /* of its short form, or NULL */
};

extern const struct flag flag_table[];
extern const size_t flag_count;

void settings_clear(struct settings *settings);
