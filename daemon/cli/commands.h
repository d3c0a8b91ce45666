/* The commands: one table that dispatch, help, the man page and completion all read. */
#pragma once

#include "cli/flags.h"

#define TOP_DEFAULT_SPAN "5s"
/* More than the route's, since the stalls of one pool of threads make one entry. */
#define STALLS_DEFAULT_LIMIT "1000"

enum {
	EXIT_USAGE = 2
};

/* Logs its own failure. Returns an exit status, or -errno for EXIT_FAILURE. */
typedef int command_fn(const struct settings *settings);

enum operands {
	OPERANDS_NONE,
	OPERANDS_FILES,
	OPERANDS_BINARY,
	OPERANDS_COMMAND, /* the first word that is no flag starts it */
};

struct command {
	const char *name;
	unsigned flags;
	enum operands operands;
	command_fn *run;
	const char *summary;
	const char *description;             /* a line for each paragraph, or NULL */
	const char *examples;                /* a line for each, or NULL */
	const struct query_kind *parameters; /* that it takes as flags, or NULL */
};

/* A row without a name comes last. */
extern const struct command command_table[];

/* Returns the command called @name, or NULL. */
const struct command *command_find(const char *name);
/* Returns what follows the command's name in a line of usage. */
const char *command_syntax(const struct command *command);
/* Logs that the command was used wrongly, and where its help is. Returns EXIT_USAGE. */
int command_refuse(const struct settings *settings, const char *problem);

command_fn command_serve, command_record, command_top, command_query, command_stalls,
	command_threads, command_report, command_events, command_check, command_manual,
	command_completion;
