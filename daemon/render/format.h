/* The output formats. A new one is a file and a row of format_table. */
#pragma once

#include "base/buffer.h"
#include "profile/selection.h"

/* Appends @profile, which holds only samples of @type, to @out. Returns 0 or -errno. */
typedef int render_fn(const struct profile *profile, const struct profile_type *type,
		      struct buffer *out);

struct format {
	const char *name;
	const char *content_type;
	const char *extension; /* NULL for a format that is shown rather than saved */
	bool has_comments;
	render_fn *render;
};

/* The default comes first, and a row without a name last. */
extern const struct format format_table[];

/* Returns the format called @name, or NULL. */
const struct format *format_find(const char *name);

render_fn render_pprof, render_folded;
