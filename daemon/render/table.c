#include "render/table.h"

#include "render/caption.h"
#include "render/report.h"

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
	table->start(table);
}

bool table_wants(const struct table *table, size_t index, size_t usual, struct weight weight)
{
	if (table->is_whole)
		return true;
	if (table->rendering->max_rows)
		return index < table->rendering->max_rows;
	return index < usual ||
	       (double)weight_size(weight) >= NOTABLE_SHARE * (double)weight_size(table->total);
}

char *table_name_others(size_t count)
{
	return xasprintf("[%zu other%s]", count, count == 1 ? "" : "s");
}
