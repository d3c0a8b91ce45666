#include "server/render/table.h"

#include "server/render/caption.h"
#include "server/render/report.h"

/* An entry with this share of the total is shown wherever it ranks. */
#define NOTABLE_SHARE 0.1

void table_fill(struct table *table)
{
	const struct rendering *rendering = table->rendering;

	table->total = caption_total(rendering);
	(rendering->report ?: report_table)->fill(rendering, table);
}

void table_start(struct table *table, const struct column *columns, size_t count)
{
	memcpy(table->columns, columns, count * sizeof(*columns));
	table->column_count = count;
	for (size_t i = 0; i < count && !rendering_calls_type(table->rendering); i++)
		if (columns[i].kind == COLUMN_COUNT)
			table->columns[i].name = table->columns[i].title = NULL;
	table->start(table);
}

const char *table_unit(const struct table *table, enum column_kind kind)
{
	if (kind == COLUMN_COUNT || kind == COLUMN_NUMBER)
		return "count";
	return kind == COLUMN_TIME ? "nanoseconds" : table->rendering->type->unit;
}

bool table_shows_change(const struct table *table, enum column_kind kind)
{
	return table->rendering->base && (kind == COLUMN_WEIGHT || kind == COLUMN_COUNT);
}

bool table_shows_noise(const struct table *table, enum column_kind kind)
{
	return table->rendering->base && kind == COLUMN_WEIGHT;
}

bool table_wants(const struct table *table, size_t index, size_t usual, struct weight weight)
{
	if (table->is_whole)
		return true;
	if (table->rendering->max_rows)
		return index < table->rendering->max_rows;
	return index < usual || weight_reaches(weight, NOTABLE_SHARE, table->total);
}

char *table_name_others(size_t count)
{
	return xasprintf("[%zu other%s]", count, count == 1 ? "" : "s");
}
