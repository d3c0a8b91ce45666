#include "server/render/report.h"

const struct report report_table[] = {
	{ "functions", "self and total weight of each function", report_functions,
	  .takes_base = true },
	{ "lines", "self and total weight of each source line", report_lines, .takes_base = true },
	{ "callers", "each function between its callers and its callees", report_callers,
	  .takes_base = true },
	{ "tree", "the call tree of each process", report_tree, .takes_base = true },
	{ "hotpath", "the heaviest call at each step from the root", report_hotpath,
	  .takes_base = true },
	{ "modules", "self and total weight of each program and library", report_modules,
	  .takes_base = true },
	{ "processes", "the weight of each process", report_processes,
	  .labels = LABEL_BIT(LABEL_PID) | LABEL_BIT(LABEL_COMM), .takes_base = true },
	{ "threads", "the weight of each thread", report_threads,
	  .labels = LABEL_BIT(LABEL_TID) | LABEL_BIT(LABEL_THREAD), .takes_base = true },
	{ "cpus", "the running time on each CPU", report_cpus, LABEL_IS_RUNNING,
	  .labels = LABEL_BIT(LABEL_CPU), .takes_base = true },
	{ "waits", "count, total, median, p99 and maximum of each wait site", report_waits,
	  LABEL_IS_WAITING, .labels = LABEL_BIT(LABEL_STATE) | LABEL_BIT(LABEL_REASON),
	  .needs_lengths = true, .takes_base = true },
	{ 0 },
};

const struct report *report_find(const char *name)
{
	for (const struct report *report = report_table; report->name; report++)
		if (strcmp(report->name, name) == 0)
			return report;
	return NULL;
}

bool report_fits(const struct report *report, const struct profile_type *type)
{
	return !report->states ||
	       (sample_traits[type->kind].is_thread_time && (report->states & type->states));
}

bool report_needs_lengths(const struct report *report, const struct profile_type *type)
{
	return report->needs_lengths ||
	       (report->fill == report_functions && profile_type_is_calls(type));
}
