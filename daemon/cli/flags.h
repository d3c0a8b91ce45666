/* The commands' own flags: one table that parsing, help, the man page and completion all read.
 * options.h adds the parameters of requests to them. */
#pragma once

#include "cli/settings.h"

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

struct flag {
	const char *name;
	const char *value_name; /* NULL for a switch */
	const char *default_value;
	unsigned commands;
	setting_parse_fn *parse; /* NULL for a switch, or for the path of a file */
	const char *help;
	const char *const *choices; /* all its values and then NULL, if they are a closed set */
	const char *letter;         /* of its short form, or NULL */
	unsigned offset; /* without a parser: of its bool or its path in struct settings */
	bool is_repeatable, is_not_a_key;
};

extern const struct flag flag_table[];
extern const size_t flag_count;

/* Takes a value, which must outlive @settings, or NULL for a switch. Returns 0, or -EINVAL with a
 * sentence in @problem that starts with the flag's bare name. */
int flag_apply(const struct flag *flag, struct settings *settings, const char *value,
	       struct buffer *problem);
