/* A table as CSV: a header row, and then every row with exact numbers. */
#include "server/render/amount.h"
#include "server/render/escape.h"
#include "server/render/table.h"

struct printer {
	struct table table;
	struct buffer *out;
};

static void end_line(struct buffer *out)
{
	out->data[out->size - 1] = '\n';
}

/* These columns come after all others, so that a script can find those by their places. */
static bool has_noise_column(const struct table *table, size_t column)
{
	return table->columns[column].name && table_shows_noise(table, table->columns[column].kind);
}

static void print_header(struct table *table)
{
	struct buffer *out = ((struct printer *)table)->out;

	for (size_t i = 0; i < table->column_count; i++) {
		const char *name = table->columns[i].name;
		enum column_kind kind = table->columns[i].kind;
		auto_free char *unit =
			kind == COLUMN_TIME || kind == COLUMN_AMOUNT || kind == COLUMN_WEIGHT
				? xasprintf("_%s", amount_unit_suffix(table_unit(table, kind)))
				: xstrdup("");

		if (!name)
			continue;
		buffer_printf(out, "%s%s,", name, unit);
		if (table_shows_change(table, kind))
			buffer_printf(out, "%s_base%s,%s_change%s,", name, unit, name, unit);
	}
	for (size_t i = 0; i < table->column_count; i++)
		if (has_noise_column(table, i))
			buffer_printf(out, "%s_is_noise,", table->columns[i].name);
	end_line(out);
}

/* A spreadsheet runs a field that starts like a formula, quoted or not; an apostrophe stops it.
 * In some locales it splits at semicolons. */
static void print_text(struct buffer *out, const char *text)
{
	char first = text[strspn(text, " ")];
	const char *quote = strpbrk(text, "\",; ") ? "\"" : "";

	buffer_printf(out, "%s%s", quote, first && strchr("=+-@", first) ? "'" : "");
	escape_append(out, SYNTAX_CSV, text);
	buffer_printf(out, "%s,", quote);
}

static void print_noise(const struct table *table, const struct cell *cell, struct buffer *out)
{
	bool is_noise = noise_explains(&table->rendering->noise, cell_get_weight(cell));

	if (cell->is_set)
		buffer_printf(out, "%s", is_noise ? "true" : "false");
	buffer_printf(out, ",");
}

static void print_row(struct table *table, const struct row *row)
{
	struct buffer *out = ((struct printer *)table)->out;

	if (rendering_overflows(table->rendering, out))
		return;
	for (size_t i = 0; i < table->column_count; i++) {
		const struct cell *cell = &row->cells[i];
		bool has_base = table_shows_change(table, table->columns[i].kind);

		if (!table->columns[i].name)
			continue;
		if (!cell->is_set)
			buffer_printf(out, has_base ? ",,," : ",");
		else if (cell->text)
			print_text(out, cell->text);
		else if (has_base)
			buffer_printf(out, "%" PRId64 ",%" PRId64 ",%" PRId64 ",", cell->number,
				      cell->base, cell->number - cell->base);
		else
			buffer_printf(out, "%" PRId64 ",", cell->number);
	}
	for (size_t i = 0; i < table->column_count; i++)
		if (has_noise_column(table, i))
			print_noise(table, &row->cells[i], out);
	end_line(out);
}

int render_csv(const struct rendering *rendering, struct buffer *out)
{
	struct printer printer = { .table = { rendering, .is_whole = true, .start = print_header,
					      .add_row = print_row },
				   .out = out };

	table_fill(&printer.table);
	buffer_clear(&printer.table.note);
	return 0;
}
