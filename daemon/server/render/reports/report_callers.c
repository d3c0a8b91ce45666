/* Each function, and below it who calls it and whom it calls. */
#include "server/analysis/calls.h"
#include "server/analysis/totals.h"
#include "server/render/report.h"
#include "server/render/table.h"

enum {
	USUAL_FUNCTIONS = 10,
	USUAL_RELATIVES = 5
};

enum {
	CALLS,
	SELF,
	TOTAL,
	FUNCTION,
	RELATION,
	NAME,
	MODULE,
	COLUMNS
};

static const struct column columns[COLUMNS] = {
	[CALLS] = { "calls", "Calls", COLUMN_COUNT },
	[SELF] = { "self", "Self", COLUMN_WEIGHT },
	[TOTAL] = { "total", "Total", COLUMN_WEIGHT },
	[FUNCTION] = { "function", NULL, COLUMN_TEXT },
	[RELATION] = { "relation", NULL, COLUMN_TEXT },
	[NAME] = { "name", "Function", COLUMN_TEXT },
	[MODULE] = { "module", "Module", COLUMN_PATH },
};

/* The calls into each function, or out of it, as lists of indexes plus one, heaviest first. */
struct relatives {
	const char *relation, *lead;
	bool are_callers;
	uint32_t *first_by_frame, *next_by_call;
};

struct writer {
	struct table *table;
	const struct frames *frames;
	const struct call *calls;
};

static void link_relatives(struct relatives *relatives, const struct writer *writer, size_t count)
{
	relatives->first_by_frame = xcalloc(frames_count(writer->frames) + 1, sizeof(uint32_t));
	relatives->next_by_call = xcalloc(count + 1, sizeof(uint32_t));
	for (uint32_t link = (uint32_t)count; link; link--) {
		const struct call *call = &writer->calls[link - 1];
		uint32_t *first = &relatives->first_by_frame[relatives->are_callers ? call->callee
										    : call->caller];

		relatives->next_by_call[link] = *first;
		*first = link;
	}
}

static void add_relatives(const struct writer *writer, const struct relatives *relatives,
			  uint32_t function)
{
	struct table *table = writer->table;
	struct row row = { .cells = { [FUNCTION] =
					      cell_text(frames_get(writer->frames, function)->name),
				      [RELATION] = cell_text(relatives->relation) },
			   .lead = relatives->lead };
	size_t index = 0, others = 0;

	for (uint32_t link = relatives->first_by_frame[function]; link;
	     link = relatives->next_by_call[link]) {
		const struct call *call = &writer->calls[link - 1];
		const struct frame *relative = frames_get(
			writer->frames, relatives->are_callers ? call->caller : call->callee);

		if (!table_wants(table, index++, USUAL_RELATIVES, call->weight)) {
			others++;
			continue;
		}
		row.cells[CALLS] = cell_calls(call->direct);
		row.cells[TOTAL] = cell_weight(call->weight);
		row.cells[NAME] = cell_text(relative->name);
		row.cells[MODULE] = cell_text(relative->module);
		table->add_row(table, &row);
	}
	if (!others)
		return;

	/* One stack can hold several of them, so their weights do not add up. */
	auto_free char *name = table_name_others(others);

	table->add_row(table, &(struct row){ .cells[NAME] = cell_text(name), .lead = row.lead });
}

static void add_function(const struct writer *writer, const struct total *total)
{
	const struct frame *frame = frames_get(writer->frames, total->frame);
	struct row row = { .cells = { [CALLS] = cell_calls(total->self),
				      [SELF] = cell_weight(total->self),
				      [TOTAL] = cell_weight(total->total),
				      [FUNCTION] = cell_text(frame->name),
				      [RELATION] = cell_text("self"),
				      [NAME] = cell_text(frame->name),
				      [MODULE] = cell_text(frame->module) },
			   .starts_group = true };

	writer->table->add_row(writer->table, &row);
}

void report_callers(const struct rendering *rendering, struct table *table)
{
	scoped(frames) *frames = frames_new(
		rendering->profile,
		&(struct frames_options){ .base = rendering->base,
					  .calls_type = rendering_calls_type(rendering) });
	size_t count, call_count, others = 0;
	auto_free struct total *totals = totals_list(frames, TOTALS_BY_SELF, &count);
	auto_free bool *is_chosen = xcalloc(frames_count(frames) + 1, sizeof(bool));

	for (size_t i = 0; i < count; i++) {
		is_chosen[totals[i].frame] =
			cell_calls(totals[i].self).is_set ||
			table_wants(table, i, USUAL_FUNCTIONS, totals[i].total);
		others += !is_chosen[totals[i].frame];
	}

	auto_free struct call *calls = calls_list(frames, is_chosen, CALLS_AROUND, &call_count);
	struct writer writer = { table, frames, calls };
	struct relatives sides[] = { { "caller", "  called by  ", .are_callers = true },
				     { "callee", "  calls      ", .are_callers = false } };

	table_start(table, columns, COLUMNS);
	for (size_t side = 0; side < COUNT_OF(sides); side++)
		link_relatives(&sides[side], &writer, call_count);
	for (size_t i = 0; i < count; i++) {
		if (!is_chosen[totals[i].frame])
			continue;
		add_function(&writer, &totals[i]);
		for (size_t side = 0; side < COUNT_OF(sides); side++)
			add_relatives(&writer, &sides[side], totals[i].frame);
	}
	if (others)
		buffer_printf(&table->note, "Lighter functions, which only CSV has: %zu.", others);
	for (size_t side = 0; side < COUNT_OF(sides); side++) {
		free(sides[side].first_by_frame);
		free(sides[side].next_by_call);
	}
}
