/* Go's table of functions, the pclntab, as Go 1.18 and later write it. The runtime needs it, so it
 * survives stripping. */
#pragma once

#include "worker/elf/image.h"

/* All zeroes is a table without functions. */
struct go_table {
	struct image *image;
	struct cursor names, units, files, values, functions;
	uint64_t text;          /* what functions' entries count from */
	uint64_t function_data; /* what their funcdata count from; 0 if unknown */
	uint32_t function_count;
	uint8_t quantum;
	bool has_start_lines; /* from Go 1.20 on */
};

enum go_function_flag {
	GO_IS_TOP_FRAME = 1,
	GO_WRITES_SP = 2,
	GO_IS_ASSEMBLY = 4,
};

struct go_function {
	uint64_t entry, end; /* its padding included */
	const char *name;
	/* Each of these is where a series starts, or 0. */
	uint32_t sp_deltas, file_numbers, lines, inline_indexes;
	uint64_t inline_tree; /* an address, or 0 */
	uint32_t unit, start_line;
	uint8_t flags;
};

/* Steps through a series of values, each of which holds for some of a function's addresses. */
struct go_series {
	struct cursor bytes;
	uint64_t start, end, limit;
	int32_t value;
	uint8_t quantum;
};

/* Returns whether @image is a Go program or library. @image must outlive @table. */
bool go_table_find(struct go_table *table, struct image *image);

/* Both return false if there is no such function. */
bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *out);
bool go_table_function_at(const struct go_table *table, uint64_t address, struct go_function *out);
/* Returns "" unless a name starts at @offset. */
const char *go_table_name(const struct go_table *table, uint32_t offset);

/* The first go_series_next() gives the first value; it returns false after the last. */
struct go_series go_series_open(const struct go_table *table, const struct go_function *function,
				uint32_t series);
bool go_series_next(struct go_series *series);
