/* One unit's line table, of DWARF 2 to 5. Its program is run for the addresses in question, where
 * libdw would keep 60 bytes for every row. Runs in the worker, on bytes that nobody vouches for. */
#pragma once

#include "worker/elf/dwarf_sections.h"

struct line_path {
	const char *name; /* or NULL */
	uint64_t directory;
};

typedef ARRAY(struct line_path) line_paths;

struct line_table {
	line_paths directories, files;
	struct cursor program, operand_counts;
	uint8_t instruction_bytes, line_range, opcode_base;
	int8_t line_base;
};

struct line_row {
	bool is_known;
	uint32_t file, line;
};

/* Reads the header at @offset. A table that is damaged has no rows. @directory is the unit's, or
 * NULL. */
void line_table_init(struct line_table *table, const struct line_sections *sections,
		     uint64_t offset, const char *directory);
void line_table_clear(struct line_table *table);

/* Fills the zeroed @rows, one for each of the ascending @addresses. */
void line_table_find(const struct line_table *table, const uint64_t *addresses, size_t count,
		     struct line_row *rows);
/* Returns the path of a @file, for the caller to free, or NULL. It may be relative to the unit's
 * directory. */
char *line_table_path(const struct line_table *table, uint64_t file);
