/* The output formats. A new one is a file and a row of format_table. */
#pragma once

#include "base/buffer.h"
#include "base/interrupt.h"
#include "profile/probed.h"
#include "profile/selection.h"
#include "server/analysis/noise.h"

struct report;

#define FORMAT_NODE_THRESHOLD 0.005
#define FORMAT_EDGE_THRESHOLD 0.001

/* What to write. The profiles hold only samples of the type, and lengths if the report asks. */
struct rendering {
	const struct profile *profile;
	const struct profile_type *type;
	/* For a difference: the profile to subtract, scaled already. Else NULL. */
	const struct profile *base;
	const struct report *report; /* for the formats that take one; NULL is the default */
	/* Shares of the total: 0.005 is 0.5%. 0 leaves nothing out; the defaults are above. */
	double node_threshold, edge_threshold;

	/* For text. Unless these are 0, it has no more entries, and shortens names to fit. */
	size_t max_rows, columns;
	/* Unless it is 0, writing stops soon after the output has passed it, and leaves it
	 * unusable. */
	size_t max_bytes;
	/* For pprof, when it goes with something else that has them. */
	bool omits_fixed_labels;
	/* For calls, unless they come from a file. Else NULL. */
	const struct probed_functions *functions;
	bool is_pruned;     /* by max_stacks, so that the leaf of a stack may be only a caller */
	struct noise noise; /* of a difference */
};

/* Returns the type if it is of calls, and each stack still ends in the function that was called.
 * Else NULL. */
static inline const struct profile_type *rendering_calls_type(const struct rendering *rendering)
{
	return profile_type_is_calls(rendering->type) && !rendering->is_pruned ? rendering->type
									       : NULL;
}

/* Whether to stop writing: the output is past its limit, or no longer wanted. */
static inline bool rendering_overflows(const struct rendering *rendering, const struct buffer *out)
{
	return (rendering->max_bytes && out->size > rendering->max_bytes) ||
	       interrupt_is_requested();
}

/* Appends to @out. Returns 0 or -errno. */
typedef int render_fn(const struct rendering *rendering, struct buffer *out);

struct format {
	const char *name;
	const char *summary;
	const char *content_type;
	const char *extensions[5]; /* the usual one first, and NULL last */
	render_fn *render;
	bool is_download; /* it is for another program to read, so a browser should save it */
	bool is_binary;   /* it is not for a terminal */
	bool has_comments;
	bool takes_report, takes_thresholds, takes_base;
};

/* The default comes first, and a row without a name last. */
extern const struct format format_table[];

/* Returns the format called @name, or NULL. */
const struct format *format_find(const char *name);
/* Returns the format that the extension of @path stands for, in either case, or NULL. */
const struct format *format_for_path(const char *path);

render_fn render_pprof, render_folded, render_svg, render_text, render_csv, render_dot,
	render_speedscope;
