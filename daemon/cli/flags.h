/* The flags of all commands: one table that parsing and help both read. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/buffer.h"
#include "http/listener.h"

#define DEFAULT_DATA_DIR "/var/lib/dwell"

/* Commands, as members of a set. */
enum {
	FLAGS_SERVE = 1 << 0,
	FLAGS_CHECK = 1 << 1,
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
	uint64_t max_memory_bytes;
	bool allow_unsafe_kernel;
	bool jvm_attach;
	bool wants_help;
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
};

extern const struct flag flag_table[];
extern const size_t flag_count;

/* Fills @settings from the defaults and then from @argv, whose first item is the name of @command.
 * Returns 0, or -EINVAL with what is wrong in @problem. */
int flags_parse(unsigned command, int argc, char **argv, struct settings *settings,
		struct buffer *problem);
void flags_print_help(unsigned command, FILE *stream);
void settings_clear(struct settings *settings);
