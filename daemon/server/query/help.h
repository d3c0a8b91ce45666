/* The parameters of a kind of request, for whoever makes flags, help or completions of them. */
#pragma once

#include "server/query/query.h"

struct query_help {
	const char *name;
	unsigned group;
	const char *value_name; /* such as DURATION */
	const char *summary;
	const char *values;         /* in words: "cpu, offcpu or wall" */
	const char *const *choices; /* up to a NULL; none if they are an open set */
	const char *default_value;  /* or NULL */
	bool is_filter;             /* it can be repeated, and excludes if its name ends in '!' */
};

/* @help holds only during the call. */
typedef void query_help_fn(void *context, const struct query_help *help);

/* Calls @visit for each parameter that @kind takes, filters last, but not for its own names. */
void query_describe(const struct query_kind *kind, query_help_fn *visit, void *context);
/* Appends a line for each parameter, and one for all the filters. */
void query_print_help(const struct query_kind *kind, struct buffer *text);
