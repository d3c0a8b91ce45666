/* The reports with a row for each function, line or module. */
#include "server/analysis/totals.h"
#include "server/render/layout.h"
#include "server/render/report.h"
#include "server/render/table.h"

enum {
	USUAL_ROWS = 30
};

enum {
	CALLS,
	SELF,
	TOTAL,
	NAME,
	SOURCE,
	MODULE,
	SOURCE_FILE,
	LINE,
	COLUMNS
};

static void add_total(struct table *table, const struct frame *frame, const struct total *total)
{
	const char *file = layout_file_name(*frame->file ? frame->file : frame->module);
	auto_free char *source =
		frame->line ? xasprintf("%s:%u", file, frame->line) : xstrdup(file);
	struct row row = { .cells = { [CALLS] = cell_calls(total->self),
				      [SELF] = cell_weight(total->self),
				      [TOTAL] = cell_weight(total->total),
				      [NAME] = cell_text(frame->name),
				      [SOURCE] = cell_text(source),
				      [MODULE] = cell_text(frame->module),
				      [SOURCE_FILE] = cell_text(frame->file) } };

	if (frame->line)
		row.cells[LINE] = cell_number(frame->line);
	table->add_row(table, &row);
}

static void fill(const struct rendering *rendering, struct table *table, enum frames_grain grain,
		 const struct column *columns)
{
	scoped(frames) *frames = frames_new(
		rendering->profile,
		&(struct frames_options){ rendering->base, .grain = grain,
					  .calls_type = rendering_calls_type(rendering) });
	size_t count, others = 0;
	auto_free struct total *totals = totals_list(frames, TOTALS_BY_SELF, &count);
	struct weight rest = frames_total(frames);

	table_start(table, columns, COLUMNS);
	for (size_t i = 0; i < count; i++) {
		if (!table_wants(table, i, USUAL_ROWS, totals[i].total)) {
			others++;
			continue;
		}
		add_total(table, frames_get(frames, totals[i].frame), &totals[i]);
		weight_subtract(&rest, totals[i].self);
	}
	if (!others && !weight_size(rest))
		return;

	auto_free char *name = others ? table_name_others(others) : xstrdup("[no stack]");

	table->add_row(table, &(struct row){ .cells = { [CALLS] = cell_calls(rest),
							[SELF] = cell_weight(rest),
							[NAME] = cell_text(name) } });
}

void report_functions(const struct rendering *rendering, struct table *table)
{
	static const struct column columns[COLUMNS] = {
		[SELF] = { "self", "Self", COLUMN_WEIGHT },
		[TOTAL] = { "total", "Total", COLUMN_WEIGHT },
		[NAME] = { "function", "Function", COLUMN_TEXT },
		[MODULE] = { "module", "Module", COLUMN_PATH },
		[SOURCE_FILE] = { "file", NULL, COLUMN_PATH },
	};

	if (rendering_calls_type(rendering))
		report_called_functions(rendering, table);
	else
		fill(rendering, table, FRAMES_BY_FUNCTION, columns);
}

void report_lines(const struct rendering *rendering, struct table *table)
{
	static const struct column columns[COLUMNS] = {
		[CALLS] = { "calls", "Calls", COLUMN_COUNT },
		[SELF] = { "self", "Self", COLUMN_WEIGHT },
		[TOTAL] = { "total", "Total", COLUMN_WEIGHT },
		[NAME] = { "function", "Function", COLUMN_TEXT },
		[SOURCE] = { NULL, "Line", COLUMN_TEXT },
		[MODULE] = { "module", NULL, COLUMN_PATH },
		[SOURCE_FILE] = { "file", NULL, COLUMN_PATH },
		[LINE] = { "line", NULL, COLUMN_NUMBER },
	};

	fill(rendering, table, FRAMES_BY_LINE, columns);
}

void report_modules(const struct rendering *rendering, struct table *table)
{
	static const struct column columns[COLUMNS] = {
		[CALLS] = { "calls", "Calls", COLUMN_COUNT },
		[SELF] = { "self", "Self", COLUMN_WEIGHT },
		[TOTAL] = { "total", "Total", COLUMN_WEIGHT },
		[NAME] = { "module", "Module", COLUMN_TEXT },
	};

	fill(rendering, table, FRAMES_BY_MODULE, columns);
}
