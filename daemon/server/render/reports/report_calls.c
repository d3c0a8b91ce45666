/* report=functions of type=calls: a row for each function that was probed, called or not. */
#include "server/render/call_figures.h"
#include "server/render/report.h"
#include "server/render/table.h"

enum {
	CALLS,
	TOTAL,
	SELF,
	MEAN,
	LONGEST,
	NAME,
	MODULE,
	SOURCE_FILE,
	NOTE,
	COLUMNS
};

static char *explain(const struct rendering *rendering, const struct call_figures *figures)
{
	int64_t unreturned = figures->self.calls - figures->returned;

	if (figures->untimed)
		return xasprintf("no times: %s", figures->untimed);
	if (rendering->functions && unreturned > 0)
		return xasprintf("%" PRId64 " did not return", unreturned);
	return xstrdup("");
}

static void add_function(struct table *table, const struct call_figures *figures)
{
	auto_free char *note = explain(table->rendering, figures);
	struct row row = { .cells = { [CALLS] = { true, .number = figures->self.calls,
						  .base = figures->self.base_calls },
				      [NAME] = cell_text(figures->name),
				      [MODULE] = cell_text(figures->module),
				      [SOURCE_FILE] = cell_text(figures->file),
				      [NOTE] = cell_text(note) } };

	if (!figures->untimed) {
		row.cells[TOTAL] = cell_weight(figures->total);
		row.cells[SELF] = cell_weight(figures->self);
	}
	if (!figures->untimed && figures->returned) {
		row.cells[MEAN] = cell_number(figures->total.value / figures->returned);
		row.cells[LONGEST] = cell_number(figures->longest_ns);
	}
	table->add_row(table, &row);
}

void report_called_functions(const struct rendering *rendering, struct table *table)
{
	bool has_times = profile_type_is_time(rendering->type);
	const struct column columns[COLUMNS] = {
		[CALLS] = { "calls", "Calls", COLUMN_COUNT },
		[TOTAL] = { "total", "Total", has_times ? COLUMN_WEIGHT : COLUMN_TIME },
		[SELF] = { "self", "Self", has_times ? COLUMN_WEIGHT : COLUMN_TIME },
		[MEAN] = { "mean", "Mean", COLUMN_TIME },
		[LONGEST] = { "max", "Max", COLUMN_TIME },
		[NAME] = { "function", "Function", COLUMN_TEXT },
		[MODULE] = { "module", "Module", COLUMN_PATH },
		[SOURCE_FILE] = { "file", NULL, COLUMN_PATH },
		[NOTE] = { "note", "Note", COLUMN_TEXT },
	};
	auto_call_figures list = call_figures_list(rendering);

	table_start(table, columns, COLUMNS);
	array_foreach(figures, &list.rows)
		add_function(table, figures);
	if (has_times)
		buffer_printf(
			&table->note,
			"Times are of the calls that returned, waits included. Self leaves out "
			"the probed functions that a function calls.%s",
			rendering->functions
				? ""
				: " A pprof file has no single calls, so no mean or maximum.");
}
