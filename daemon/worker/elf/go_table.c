#include "worker/elf/go_table.h"

#include <sys/param.h>

enum {
	INLINE_INDEX_SERIES = 2,
	INLINE_TREE_DATA = 3,
};

static uint64_t entry_of(const struct go_table *table, uint64_t index)
{
	return table->text + cursor_unsigned_at(table->functions, 8 * index, 4);
}

const char *go_table_name(const struct go_table *table, uint32_t offset)
{
	struct cursor name = cursor_from(table->names, offset);

	if (offset && cursor_unsigned_at(table->names, offset - 1, 1))
		return "";
	return cursor_string(&name);
}

bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *out)
{
	struct cursor record = cursor_from(
		table->functions, cursor_unsigned_at(table->functions, 8ULL * index + 4, 4));

	*out = (struct go_function){ .entry = table->text + cursor_unsigned(&record, 4),
				     .end = entry_of(table, index + 1ULL) };
	out->name = go_table_name(table, cursor_unsigned(&record, 4));
	cursor_take(&record, 8); /* the size of its arguments, and where deferred calls return */
	out->sp_deltas = cursor_unsigned(&record, 4);
	out->file_numbers = cursor_unsigned(&record, 4);
	out->lines = cursor_unsigned(&record, 4);

	uint64_t series_count = cursor_unsigned(&record, 4);

	out->unit = cursor_unsigned(&record, 4);
	if (table->has_start_lines)
		out->start_line = cursor_unsigned(&record, 4);

	struct cursor small_fields = cursor_take(&record, 4);
	struct cursor series = cursor_take(&record, 4 * series_count);
	struct cursor data = cursor_take(&record, 4 * cursor_unsigned_at(small_fields, 3, 1));

	out->flags = cursor_unsigned_at(small_fields, 1, 1);
	out->inline_indexes = cursor_unsigned_at(series, 4UL * INLINE_INDEX_SERIES, 4);
	cursor_take(&data, 4UL * INLINE_TREE_DATA);

	uint32_t tree = cursor_unsigned(&data, 4);

	if (!data.failed && tree != UINT32_MAX && table->function_data)
		out->inline_tree = table->function_data + tree;
	return index < table->function_count && !record.failed &&
	       out->entry == entry_of(table, index) && out->entry < out->end;
}

bool go_table_function_at(const struct go_table *table, uint64_t address, struct go_function *out)
{
	uint32_t low = 0, high = table->function_count;

	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;

		if (entry_of(table, middle) <= address)
			low = middle;
		else
			high = middle;
	}
	return go_table_function(table, low, out) && out->entry <= address && address < out->end;
}

struct go_series go_series_open(const struct go_table *table, const struct go_function *function,
				uint32_t series)
{
	return (struct go_series){
		.bytes = series ? cursor_from(table->values, series) : (struct cursor){},
		.end = function->entry,
		.limit = function->end,
		.value = -1,
		.quantum = table->quantum,
	};
}

bool go_series_next(struct go_series *series)
{
	uint32_t zigzag = cursor_uleb128(&series->bytes);

	/* Only the first value can be the same as the one before. */
	if (!zigzag && series->start)
		return false;

	uint64_t length = (uint64_t)(uint32_t)cursor_uleb128(&series->bytes) * series->quantum;

	if (series->bytes.failed || series->end >= series->limit)
		return false;
	series->value = (int32_t)((uint32_t)series->value + (zigzag >> 1 ^ -(zigzag & 1)));
	series->start = series->end;
	series->end = MIN(series->start + length, series->limit);
	return true;
}
