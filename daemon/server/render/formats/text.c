/* A table for a terminal: a title, aligned rows, and then what the reader should know. */
#include <sys/param.h>

#include "base/text.h"
#include "server/render/amount.h"
#include "server/render/caption.h"
#include "server/render/layout.h"
#include "server/render/table.h"

enum {
	MAX_FIELDS = 2 * TABLE_MAX_COLUMNS,
	GAP = 2,
	PROSE_WIDTH = 80,
	/* With no width to keep to, a longer text pushes its own line's rest aside. */
	MAX_PADDED_WIDTH = 48,
	MIN_SHORTENED_WIDTH = 10,
};

/* A column as it is printed. A weight makes two. */
struct field {
	size_t width;
	bool is_text, is_used;
};

struct line {
	char *texts[MAX_FIELDS]; /* NULL where it is empty */
	char *lead, *details;
	bool starts_group;
};

struct printer {
	struct table table;
	struct field fields[MAX_FIELDS];
	size_t field_count, lead_field;
	bool has_noise;
	ARRAY(struct line) lines; /* the titles come first */
};

static void add_field(struct printer *printer, const char *title, bool is_text)
{
	printer->lines.items[0].texts[printer->field_count] = xstrdup(title);
	printer->fields[printer->field_count++] =
		(struct field){ .width = layout_width(title), .is_text = is_text };
}

static bool has_second_field(const struct table *table, enum column_kind kind)
{
	return kind == COLUMN_WEIGHT || table_shows_change(table, kind);
}

static void add_titles(struct table *table)
{
	struct printer *printer = (struct printer *)table;

	array_extend(&printer->lines, 1);
	for (size_t i = 0; i < table->column_count; i++) {
		const struct column *column = &table->columns[i];

		if (!column->title)
			continue;
		add_field(printer, column->title,
			  column->kind == COLUMN_TEXT || column->kind == COLUMN_PATH);
		if (has_second_field(table, column->kind))
			add_field(printer, table->rendering->base ? "Change" : "%", false);
	}
	while (printer->lead_field < printer->field_count &&
	       !printer->fields[printer->lead_field].is_text)
		printer->lead_field++;
}

static void format_cell(const struct table *table, enum column_kind kind, const struct cell *cell,
			char **texts)
{
	const char *unit = table_unit(table, kind);

	if (cell->text)
		texts[0] = text_make_printable(kind == COLUMN_PATH ? layout_file_name(cell->text)
								   : cell->text);
	else if (kind == COLUMN_NUMBER)
		texts[0] = xasprintf("%" PRId64, cell->number);
	else
		texts[0] = xstrdup(amount_format(cell->number, unit).text);
	if (!has_second_field(table, kind))
		return;
	if (table_shows_noise(table, kind))
		texts[1] =
			xstrdup(caption_change(table->rendering, cell_get_weight(cell), unit).text);
	else if (table->rendering->base)
		texts[1] = xstrdup(amount_format_change(cell->number - cell->base, unit).text);
	else if (cell->number)
		texts[1] = xstrdup(amount_format_share(cell->number, table->total.value).text);
}

static const char *lead_of(const struct printer *printer, const struct line *line, size_t field)
{
	return line->lead && field == printer->lead_field ? line->lead : "";
}

static void add_line(struct table *table, const struct row *row)
{
	struct printer *printer = (struct printer *)table;
	struct line *line = array_extend(&printer->lines, 1);
	char **texts = line->texts;

	line->starts_group = row->starts_group && printer->lines.count > 2;
	line->lead = row->lead ? xstrdup(row->lead) : NULL;
	line->details = row->details ? xstrdup(row->details) : NULL;
	for (size_t i = 0; i < table->column_count; i++) {
		if (!table->columns[i].title)
			continue;
		if (row->cells[i].is_set)
			format_cell(table, table->columns[i].kind, &row->cells[i], texts);
		if (table_shows_noise(table, table->columns[i].kind))
			printer->has_noise |= noise_explains(&table->rendering->noise,
							     cell_get_weight(&row->cells[i]));
		texts += has_second_field(table, table->columns[i].kind) ? 2 : 1;
	}
	for (size_t i = 0; i < printer->field_count; i++) {
		struct field *field = &printer->fields[i];

		if (!line->texts[i])
			continue;

		size_t width =
			layout_width(lead_of(printer, line, i)) + layout_width(line->texts[i]);

		field->is_used = true;
		if (table->rendering->columns || width <= MAX_PADDED_WIDTH)
			field->width = MAX(field->width, width);
	}
}

/* Narrows the widest texts until a line fits. */
static void fit_fields(struct printer *printer, size_t columns)
{
	for (;;) {
		struct field *widest = NULL;
		size_t width = 0;

		for (size_t i = 0; i < printer->field_count; i++) {
			struct field *field = &printer->fields[i];

			if (!field->is_used)
				continue;
			field->width = MIN(field->width, MAX(columns, MIN_SHORTENED_WIDTH));
			width += (width ? GAP : 0) + field->width;
			if (field->is_text && (!widest || field->width > widest->width))
				widest = field;
		}
		if (width <= columns || !widest || widest->width <= MIN_SHORTENED_WIDTH)
			return;
		widest->width--;
	}
}

/* Returns a field's text after its lead. Only a lead that leaves no room is itself shortened. */
static char *fill_field(const struct printer *printer, const struct line *line, size_t field)
{
	size_t width = printer->table.rendering->columns ? printer->fields[field].width : SIZE_MAX;
	auto_free char *lead = layout_shorten(lead_of(printer, line, field),
					      width - MIN(width, MIN_SHORTENED_WIDTH));
	auto_free char *text = layout_shorten(line->texts[field] ?: "", width - layout_width(lead));

	return xasprintf("%s%s", lead, text);
}

static void print_line(const struct printer *printer, const struct line *line, struct buffer *out)
{
	size_t start = 0, column = 0;

	if (line->starts_group)
		buffer_printf(out, "\n");
	for (size_t i = 0; i < printer->field_count; i++) {
		const struct field *field = &printer->fields[i];

		if (!field->is_used)
			continue;

		auto_free char *text = fill_field(printer, line, i);
		size_t width = layout_width(text);
		size_t at = start + (field->is_text ? 0 : field->width - MIN(width, field->width));

		if (*text) {
			at = MAX(at, column ? column + GAP : 0);
			buffer_printf(out, "%*s%s", (int)(at - column), "", text);
			column = at + width;
		}
		start += field->width + GAP;
	}
	buffer_printf(out, "\n");
	for (char *rest = line->details; rest && *rest;) {
		auto_free char *detail = layout_shorten(
			strsep(&rest, "\n"), printer->table.rendering->columns ?: SIZE_MAX);

		buffer_printf(out, "%s\n", detail);
	}
}

int render_text(const struct rendering *rendering, struct buffer *out)
{
	struct printer printer = { .table = { rendering, .start = add_titles,
					      .add_row = add_line } };
	size_t prose_width = rendering->columns ?: PROSE_WIDTH;
	auto_free char *title = caption_title(rendering);
	auto_free char *comments = caption_comments(rendering, prose_width);

	table_fill(&printer.table);
	if (printer.has_noise)
		buffer_printf(&printer.table.note, "%s%s", printer.table.note.size ? " " : "",
			      NOISE_LEGEND);
	if (rendering->columns)
		fit_fields(&printer, rendering->columns);
	layout_wrap(out, title, prose_width);
	if (printer.lines.count > 1) {
		buffer_printf(out, "\n");
		array_foreach(line, &printer.lines)
			if (!rendering_overflows(rendering, out))
				print_line(&printer, line, out);
		if (printer.table.note.size) {
			buffer_printf(out, "\n");
			layout_wrap(out, printer.table.note.data, prose_width);
		}
	}
	if (*comments)
		buffer_printf(out, "\n%s", comments);

	array_foreach(line, &printer.lines) {
		for (size_t i = 0; i < printer.field_count; i++)
			free(line->texts[i]);
		free(line->lead);
		free(line->details);
	}
	array_free(&printer.lines);
	buffer_clear(&printer.table.note);
	return 0;
}
