/* All that one command takes: its own flags, and the parameters of its requests as flags. */
#pragma once

#include "cli/commands.h"

struct command_option {
	char *name;       /* with hyphens */
	char *value_name; /* NULL for a switch */
	char *help;       /* with its values and its default */
	char *choices;    /* separated by spaces, or NULL if they are an open set */

	/* It is one or the other. */
	const struct flag *flag;
	char *parameter;

	unsigned filter_group; /* the QUERY_ group of a filter on a label, and else 0 */
};

struct options {
	ARRAY(struct command_option) list;
};

#define auto_options __attribute__((cleanup(options_clear))) struct options

struct options options_list(const struct command *command);
void options_clear(struct options *options);

/* Calls @visit for each entry of help. The filters of a group share one. */
void options_explain(const struct command *command,
		     void (*visit)(const char *usage, const char *help));

/* Fills @settings from the defaults and then from @argv, whose first item is the name of @command.
 * Returns 0, or -EINVAL with what is wrong in @problem. */
int options_parse(const struct command *command, int argc, char **argv, struct settings *settings,
		  struct buffer *problem);
