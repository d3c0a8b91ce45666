/* What stands between a report and its printer. A report names its columns and then hands over one
 * row at a time; text.c and csv.c decide what they look like. */
#pragma once

#include "server/analysis/weight.h"
#include "server/render/format.h"

enum {
	TABLE_MAX_COLUMNS = 16
};

enum column_kind {
	COLUMN_TEXT,
	COLUMN_PATH,   /* text has the file's name alone */
	COLUMN_NUMBER, /* a count or an ID */
	COLUMN_COUNT,  /* a number of calls, and in a difference also its base and its change */
	COLUMN_TIME,   /* nanoseconds, whatever the type */
	COLUMN_AMOUNT, /* a number in the unit of the profile's type */
	COLUMN_WEIGHT, /* the same with its share, or with its base and its change */
};

struct column {
	const char *name;  /* NULL if it is not in CSV */
	const char *title; /* NULL if it is not in text */
	enum column_kind kind;
};

/* All zeroes is an empty cell. */
struct cell {
	bool is_set;
	const char *text;
	int64_t number, base;
	int64_t waiting, base_waiting; /* their parts off the CPU, for a weight */
};

struct row {
	struct cell cells[TABLE_MAX_COLUMNS];

	/* For text alone. */
	bool starts_group;
	const char *lead;    /* goes before the first text, as a tree's branches do */
	const char *details; /* whole lines, which go below */
};

struct table {
	const struct rendering *rendering;
	bool is_whole; /* else it is for a person, who wants the heavy rows */
	void (*start)(struct table *table);
	/* Keeps no pointer into @row. */
	void (*add_row)(struct table *table, const struct row *row);

	/* Set by table_fill() and the functions below. */
	struct weight total;
	struct column columns[TABLE_MAX_COLUMNS];
	size_t column_count;
	struct buffer note; /* on how to read the rows; its printer clears it */
};

/* Runs the report of the table's rendering. */
void table_fill(struct table *table);

/* A COLUMN_COUNT is left out unless the calls can be counted. */
void table_start(struct table *table, const struct column *columns, size_t count);
/* Returns the unit of a column of times or amounts. */
const char *table_unit(const struct table *table, enum column_kind kind);
/* Whether a column of @kind comes with its base and its change. */
bool table_shows_change(const struct table *table, enum column_kind kind);
/* Whether the changes in a column of @kind can come from sampling. */
bool table_shows_noise(const struct table *table, enum column_kind kind);
/* Whether the entry at @index, of those ranked from 0, deserves a row. The first @usual do. */
bool table_wants(const struct table *table, size_t index, size_t usual, struct weight weight);
/* Returns the name of a row that stands for @count others. The caller frees it. */
char *table_name_others(size_t count);

static inline struct cell cell_text(const char *text)
{
	return (struct cell){ *text != '\0', .text = text };
}

static inline struct cell cell_number(int64_t number)
{
	return (struct cell){ true, .number = number };
}

/* Empty for a function that was not probed. */
static inline struct cell cell_calls(struct weight weight)
{
	return (struct cell){ weight.calls || weight.base_calls, .number = weight.calls,
			      .base = weight.base_calls };
}

static inline struct cell cell_weight(struct weight weight)
{
	return (struct cell){ true, .number = weight.value, .base = weight.base,
			      .waiting = weight.waiting, .base_waiting = weight.base_waiting };
}

static inline struct weight cell_get_weight(const struct cell *cell)
{
	return (struct weight){ cell->number, cell->waiting, cell->base,
				.base_waiting = cell->base_waiting };
}
