/* The reports that text and CSV print. A new one is a function and a row of report_table. */
#pragma once

#include "server/render/format.h"

struct table;

typedef void report_fn(const struct rendering *rendering, struct table *table);

struct report {
	const char *name;
	const char *summary;
	report_fn *fill;
	/* Unless it is 0, the report is about threads' own time in these states. */
	unsigned states;
	uint32_t labels;    /* the LABEL_BIT()s that it groups by */
	bool needs_lengths; /* whatever the type */
	bool takes_base;
};

/* The default comes first, and a row without a name last. */
extern const struct report report_table[];

/* Returns the report called @name, or NULL. */
const struct report *report_find(const char *name);
/* Whether @report makes sense for profiles of @type. */
bool report_fits(const struct report *report, const struct profile_type *type);
/* Whether to select SELECT_SAMPLES | SELECT_LENGTHS for it. */
bool report_needs_lengths(const struct report *report, const struct profile_type *type);

report_fn report_functions, report_lines, report_callers, report_tree, report_hotpath,
	report_modules, report_processes, report_threads, report_cpus, report_waits;
/* What report_functions() is for calls. */
report_fn report_called_functions;
