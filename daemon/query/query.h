/* The parameters of a request for a profile. It knows nothing of HTTP, so flags can feed it too. */
#pragma once

#include "base/buffer.h"
#include "history/time_span.h"
#include "profile/selection.h"
#include "render/format.h"

enum {
	QUERY_DEFAULT_SECONDS = 30,
	QUERY_MAX_SECONDS = 3600,
	QUERY_MAX_VALUE_BYTES = 4096,
};

/* Starts as all zeroes. */
struct query {
	struct time_span span;
	const struct format *format;
	struct selection selection;
	uint32_t given; /* a bit for each parameter that is not a filter */
};

#define auto_query __attribute__((cleanup(query_clear))) struct query

/* These return 0, or -EINVAL with one sentence in @problem that says what would work. The sentence
 * may quote the input as it is. */

/* A filter that excludes has a @name that ends in '!', as "comm!=sshd" splits. */
int query_add(struct query *query, const char *name, const char *value, struct buffer *problem);
/* Fills in the defaults, and refuses parameters that contradict each other. */
int query_finish(struct query *query, struct buffer *problem);

void query_clear(struct query *query);
/* Appends a line of help for each parameter. */
void query_print_help(struct buffer *text);
