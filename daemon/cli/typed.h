/* From the values of flags as people type them to those of parameters, which are stricter. */
#pragma once

#include "server/query/query.h"

#define TYPED_TIMES                                                                                \
	"a time such as 03:12, yesterday, 2030-01-31, \"2030-01-31 23:00\", 2030-01-31T23:00:00Z " \
	"or now-10m, or Unix seconds"

/* Whether @typed is @choice, but for case and for hyphens, as "Off-CPU" is "offcpu". */
bool typed_is_choice(const char *typed, const char *choice);
/* Returns a list of labels' names as they are spelled. The caller frees it. */
char *typed_label_names(const char *typed);
/* Whether the parameter @name is a point in time. */
bool typed_is_time(const char *name);

/* These are like query_add(). */

/* @choices are separated by spaces, or NULL if the values are an open set. */
int typed_add(struct query *query, const char *name, const char *value, const char *choices,
	      struct buffer *problem);
/* Takes all the @count times at once, since the day of a range's end can depend on its start. */
int typed_add_times(struct query *query, const struct query_argument *times, size_t count,
		    struct buffer *problem);
