/* From a command's flags to its query, and from that to a daemon's reply. */
#pragma once

#include "cli/client/client.h"
#include "cli/commands.h"

/* Fills the empty @query with the parameters among the flags, and leaves it unfinished. */
void parameters_copy(const struct settings *settings, struct query *query);
/* Adds a valid parameter unless it has been given. */
void parameters_suggest(struct query *query, const char *name, const char *value);
/* Suggests the format for a result that goes to @path, or to the standard output if that is NULL
 * or "-". Returns 0, or EXIT_USAGE after logging that its name promises another format. */
int parameters_suggest_format(const struct settings *settings, struct query *query,
			      const char *path);
/* Returns 0, or EXIT_USAGE after logging why. */
int parameters_finish(const struct settings *settings, struct query *query);

/* Returns @route with the parameters of @query. The caller frees it. */
char *parameters_target(const struct query *query, const char *route);
/* Asks @client for that. Returns as a command does. */
int parameters_fetch(const struct query *query, struct client *client, const char *route,
		     struct buffer *body);
