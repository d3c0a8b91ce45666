/* The output formats. A new one is a file and a row of format_table. */
#pragma once

#include "base/buffer.h"
#include "profile/selection.h"

struct report;

/* What to write. The profiles hold only samples of the type, and lengths if the report asks. */
struct rendering {
	const struct profile *profile;
	const struct profile_type *type;
	/* For a difference: the profile to subtract, scaled to the same duration. Else NULL. */
	const struct profile *base;
	const struct report *report;           /* for the formats that take one */
	double node_threshold, edge_threshold; /* shares of the total: 0.005 is 0.5% */
};

/* Appends to @out. Returns 0 or -errno. */
typedef int render_fn(const struct rendering *rendering, struct buffer *out);

struct format {
	const char *name;
	const char *content_type;
	const char *extension; /* NULL for a format that is shown rather than saved */
	bool has_comments;
	render_fn *render;
	bool takes_report, takes_thresholds, takes_base;
};

/* The default comes first, and a row without a name last. */
extern const struct format format_table[];

/* Returns the format called @name, or NULL. */
const struct format *format_find(const char *name);

render_fn render_pprof, render_folded;
