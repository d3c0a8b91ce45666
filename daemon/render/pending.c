/* Formats and reports that are declared and not written yet. */
#include <errno.h>

#include "render/report.h"

#define PENDING_FORMAT(name)                                                                       \
	int name(const struct rendering *rendering, struct buffer *out)                            \
	{                                                                                          \
		(void)rendering;                                                                   \
		(void)out;                                                                         \
		return -ENOSYS;                                                                    \
	}
#define PENDING_REPORT(name)                                                                       \
	void name(const struct rendering *rendering, struct table *table)                          \
	{                                                                                          \
		(void)rendering;                                                                   \
		(void)table;                                                                       \
	}

PENDING_FORMAT(render_svg)
PENDING_FORMAT(render_text)
PENDING_FORMAT(render_csv)
PENDING_FORMAT(render_dot)
PENDING_FORMAT(render_speedscope)
PENDING_REPORT(report_functions)
PENDING_REPORT(report_lines)
PENDING_REPORT(report_callers)
PENDING_REPORT(report_tree)
PENDING_REPORT(report_hotpath)
PENDING_REPORT(report_modules)
PENDING_REPORT(report_processes)
PENDING_REPORT(report_threads)
PENDING_REPORT(report_cpus)
PENDING_REPORT(report_waits)
