/* From the samples that a query's selections chose to its answer. */
#pragma once

#include "server/query/query.h"

/* What is made equal in a profile and its base before they are compared. */
enum scaling {
	SCALING_BY_DURATION, /* for two stretches of time, whose rates compare */
	SCALING_BY_RUNS,     /* for whole runs of a command, whose totals compare */
	SCALING_NONE,
};

/* Owns its profiles and its list of functions. Refining replaces the profiles. */
struct query_result {
	struct profile *profile;
	struct profile *base; /* what base_selection chose, or NULL */
	/* They come from files, which say for themselves what they cover and lack. */
	bool is_saved;
	bool is_recorded;                  /* by `dwell record`, without a daemon */
	bool is_pruned;                    /* set by query_refine(), if max_stacks was passed */
	const struct profile_type *type;   /* unless it is NULL, it replaces the query's */
	struct probed_functions functions; /* for a capture of calls, and else none */

	/* How many whole runs of a command each holds, or 0 if it holds anything else. */
	uint32_t command_runs, base_command_runs;
	enum scaling scaling;
	struct noise noise; /* set by query_refine() */
};

#define auto_query_result __attribute__((cleanup(query_result_clear))) struct query_result

const struct profile_type *query_result_type(const struct query *query,
					     const struct query_result *result);
/* All that a renderer needs of the two. */
struct rendering query_result_rendering(const struct query *query,
					const struct query_result *result);

/* These return 0, or -errno with one sentence in @problem. -EINVAL blames the query. */

/* Applies focus, ignore and max_stacks, scales the base, and adds the comments. The selections
 * have seen to the filters and to labels=. */
int query_refine(const struct query *query, struct query_result *result, struct buffer *problem);
/* Refines, and then appends the query's format to @out. */
int query_render(const struct query *query, struct query_result *result, struct buffer *out,
		 struct buffer *problem);

void query_result_clear(struct query_result *result);

/* Says in @problem that the reply is larger than query->max_bytes, and returns -EINVAL. */
int query_refuse_size(const struct query *query, struct buffer *problem);
