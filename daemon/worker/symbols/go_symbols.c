#include "worker/symbols/go_symbols.h"

#include "worker/unwind/go_rules.h"

/* Where the fields of a node of the inline tree are. */
struct node_layout {
	uint8_t size, name, parent_pc;
};

static const struct node_layout NODE_1_18 = { 20, 12, 16 }, NODE_1_20 = { 16, 4, 8 };

enum {
	NODE_START_LINE = 12
};

/* Returns -1 where the series has no value. */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
			uint32_t series, uint64_t address)
{
	struct go_series values = go_series_open(table, function, series);

	while (go_series_next(&values))
		if (address < values.end)
			return values.value;
	return -1;
}

static struct object_line line_at(const struct go_table *table, const struct go_function *function,
				  uint64_t address)
{
	int32_t number = value_at(table, function, function->file_numbers, address);
	int32_t line = value_at(table, function, function->lines, address);
	struct cursor slot = cursor_from(table->units, 4 * ((uint64_t)function->unit + number));
	struct cursor file = cursor_from(table->files, cursor_unsigned(&slot, 4));

	return (struct object_line){
		.name = function->name,
		.system_name = function->name,
		.file = number < 0 || slot.failed ? "" : cursor_string(&file),
		.line = line < 0 ? 0 : line,
		.start_line = function->start_line,
	};
}

/* Makes @line that of the inlined call number @index, and moves *@address to where it is called. */
static bool enter_inlined(const struct go_table *table, const struct go_function *function,
			  uint64_t index, struct object_line *line, uint64_t *address)
{
	const struct node_layout *layout = table->has_start_lines ? &NODE_1_20 : &NODE_1_18;
	struct cursor node = image_peek(table->image, function->inline_tree + index * layout->size);

	line->name = go_table_name(table, cursor_unsigned_at(node, layout->name, 4));
	line->system_name = line->name;
	if (table->has_start_lines)
		line->start_line = cursor_unsigned_at(node, NODE_START_LINE, 4);
	*address = function->entry + cursor_unsigned_at(node, layout->parent_pc, 4);
	return function->inline_tree && node.left >= layout->size && *line->name &&
	       *address < function->end;
}

static bool find_function(const struct go_table *table, uint64_t *address,
			  struct go_function *function)
{
	if (go_table_function_at(table, *address, function) &&
	    value_at(table, function, function->sp_deltas, *address) >= 0)
		return true;
	++*address;
	return go_table_function_at(table, *address, function) && function->entry == *address &&
	       go_rules_returns_to_entry(function);
}

size_t go_symbols_resolve(const struct go_table *table, uint64_t address, struct object_line *lines,
			  size_t capacity)
{
	struct go_function function;
	size_t count = 0;

	if (!capacity || !find_function(table, &address, &function) || !*function.name)
		return 0;
	for (;;) {
		int32_t index = value_at(table, &function, function.inline_indexes, address);
		struct object_line *line = &lines[count++];

		*line = line_at(table, &function, address);
		if (index < 0)
			return count;
		if (count == capacity || !enter_inlined(table, &function, index, line, &address)) {
			/* The line at hand is another function's. */
			*line = (struct object_line){ function.name, function.name, "", 0, 0 };
			return count;
		}
	}
}

void go_symbols_name(Elf *elf, struct naming *naming)
{
	struct object_line lines[NAMING_MAX_DEPTH];
	struct go_table table;
	auto_image image;

	if (image_init(&image, elf) != 0 || !go_table_find(&table, &image))
		return;
	for (size_t i = 0; i < naming->count; i++) {
		size_t count =
			go_symbols_resolve(&table, naming->addresses[i], lines, COUNT_OF(lines));

		if (count)
			naming_set(naming, i, lines, count);
	}
}
