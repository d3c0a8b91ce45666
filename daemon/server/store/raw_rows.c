#include "server/store/raw_rows.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "server/store/wire.h"

/* A page's first byte. */
enum {
	INDEX_INTERIOR = 2,
	INDEX_LEAF = 10,
	TABLE_LEAF = 13,
};

/* A pointer map says what the pages after it are used for, and which page points to each. */
enum {
	FIRST_MAP_PAGE = 2,
	MAP_ENTRY_BYTES = 5,
	PAGES_PER_MAP = RAW_PAGE_BYTES / MAP_ENTRY_BYTES + 1,
	USE_FREE = 2,
	USE_FIRST_OVERFLOW = 3,
	USE_LATER_OVERFLOW = 4,
};

enum {
	PAGE_NUMBER_BYTES = 4,
	CELL_COUNT_OFFSET = 3,
	LEAF_HEADER_BYTES = 8,
	/* How much of a row stays in its page. The rest is in a chain of overflow pages. */
	MAX_LOCAL_BYTES = RAW_PAGE_BYTES - 35,
	MIN_LOCAL_BYTES = (RAW_PAGE_BYTES - 12) * 32 / 255 - 23,
	OVERFLOW_BYTES = RAW_PAGE_BYTES - PAGE_NUMBER_BYTES,
};

/* The types of columns. Those from 1 to TYPE_LARGEST_NUMBER are numbers of growing sizes. */
enum {
	TYPE_LARGEST_NUMBER = 6,
	TYPE_ZERO = 8,
	TYPE_ONE = 9,
	TYPE_FIRST_BLOB = 12,
};

struct cell {
	struct raw_row row;
	struct wire local;
	uint32_t overflow_page;
	uint64_t starts[RAW_MAX_COLUMNS + 1]; /* of each column within the row, and then its end */
};

/* Unlike the store's own numbers, SQLite's have their highest bits first. */
static uint64_t get_number(struct wire *bytes)
{
	uint64_t number = 0;

	for (int i = 0; i < 8 && wire_left(bytes); i++) {
		uint8_t byte = *bytes->at++;

		number = number << 7 | (byte & 0x7f);
		if (byte < 0x80)
			return number;
	}
	bytes->is_broken = true;
	return 0;
}

static uint64_t column_bytes(uint64_t type)
{
	static const uint8_t sizes[TYPE_FIRST_BLOB] = { 0, 1, 2, 3, 4, 6, 8, 8 };

	return type < TYPE_FIRST_BLOB ? sizes[type] : (type - TYPE_FIRST_BLOB) / 2;
}

static int64_t column_number(const struct cell *cell, uint64_t type, uint64_t start)
{
	if (type == TYPE_ZERO || type == TYPE_ONE)
		return type == TYPE_ONE;
	if (!type || type > TYPE_LARGEST_NUMBER ||
	    start + column_bytes(type) > wire_left(&cell->local))
		return -1;
	return (int64_t)raw_number(cell->local.at + start, column_bytes(type));
}

/* A row starts with the types of its columns, whose sizes must add up to @size. */
static bool parse_columns(struct cell *cell, uint64_t size)
{
	struct wire rest = cell->local;
	uint64_t start = get_number(&rest);
	struct wire types = wire_take(&rest, start - (rest.at - cell->local.at));
	size_t count = 0;

	for (; wire_left(&types) && count < RAW_MAX_COLUMNS; count++) {
		uint64_t type = get_number(&types);

		cell->starts[count] = start;
		cell->row.numbers[count] = column_number(cell, type, start);
		start += column_bytes(type);
	}
	cell->starts[count] = start;
	cell->row.column_count = count;
	return !rest.is_broken && !types.is_broken && !wire_left(&types) && start == size;
}

static uint64_t local_bytes(uint64_t size)
{
	if (size <= MAX_LOCAL_BYTES)
		return size;

	uint64_t remainder = MIN_LOCAL_BYTES + (size - MIN_LOCAL_BYTES) % OVERFLOW_BYTES;

	return remainder <= MAX_LOCAL_BYTES ? remainder : MIN_LOCAL_BYTES;
}

/* The store's index entries are a few numbers, so they never overflow. */
static bool parse_cell(const uint8_t *page, size_t offset, struct cell *cell)
{
	if (offset < LEAF_HEADER_BYTES || offset >= RAW_PAGE_BYTES)
		return false;

	struct wire bytes = wire_over(page + offset, RAW_PAGE_BYTES - offset);

	if (page[0] == INDEX_INTERIOR)
		wire_take(&bytes, PAGE_NUMBER_BYTES);

	uint64_t size = get_number(&bytes);
	bool is_row = page[0] == TABLE_LEAF;
	int64_t id = is_row ? (int64_t)get_number(&bytes) : 0;
	struct wire local = wire_take(&bytes, local_bytes(size));

	*cell = (struct cell){ .row = { .is_index_entry = !is_row, .id = id }, .local = local };
	if (size > MAX_LOCAL_BYTES) {
		struct wire pointer = wire_take(&bytes, PAGE_NUMBER_BYTES);

		cell->overflow_page = raw_number(pointer.at, wire_left(&pointer));
	}
	return !bytes.is_broken && size <= WIRE_MAX_BYTES && parse_columns(cell, size);
}

static int scan_page(const uint8_t *page, uint32_t number, raw_rows_visit_fn *visit, void *context)
{
	if (page[0] != TABLE_LEAF && page[0] != INDEX_LEAF && page[0] != INDEX_INTERIOR)
		return 0;

	size_t at = LEAF_HEADER_BYTES + (page[0] == INDEX_INTERIOR ? PAGE_NUMBER_BYTES : 0);
	size_t end = MIN(at + 2 * raw_number(page + CELL_COUNT_OFFSET, 2), RAW_PAGE_BYTES);
	bool follows_row = false;
	int r = 0;

	for (; r == 0 && at < end; at += 2) {
		size_t offset = raw_number(page + at, 2);
		struct cell cell;

		if (!parse_cell(page, offset, &cell)) {
			follows_row = false;
			continue;
		}
		cell.row.place = (int64_t)number * RAW_PAGE_BYTES + (int64_t)offset;
		cell.row.is_first_in_page = !follows_row;
		follows_row = true;
		r = visit(context, &cell.row);
	}
	return r;
}

/* Most of a file is overflow pages, and free pages can hold rows that were deleted. A page whose
 * entry makes no sense is looked at. */
static bool is_ruled_out(const uint8_t *entry, uint32_t page_count)
{
	uint64_t parent = raw_number(entry + 1, PAGE_NUMBER_BYTES);

	if (entry[0] == USE_FIRST_OVERFLOW || entry[0] == USE_LATER_OVERFLOW)
		return parent && parent <= page_count;
	return entry[0] == USE_FREE && !parent;
}

int raw_rows_scan(const struct raw_file *file, raw_rows_visit_fn *visit, void *context)
{
	uint32_t page_count = raw_file_page_count(file);
	uint8_t map[RAW_PAGE_BYTES], page[RAW_PAGE_BYTES];
	int r = 0;

	for (uint64_t number = FIRST_MAP_PAGE; r == 0 && number <= page_count; number++) {
		size_t behind_map = (number - FIRST_MAP_PAGE) % PAGES_PER_MAP;

		if (!behind_map)
			r = raw_file_read(file, number, map);
		else if (!is_ruled_out(map + (behind_map - 1) * MAP_ENTRY_BYTES, page_count))
			r = raw_file_read(file, number, page)
				    ?: scan_page(page, number, visit, context);
	}
	return r;
}

int raw_rows_read(const struct raw_file *file, int64_t place, size_t column, struct buffer *blob)
{
	uint8_t page[RAW_PAGE_BYTES];
	struct cell cell;
	int r = raw_file_read(file, place / RAW_PAGE_BYTES, page);

	if (r < 0)
		return r;
	if (!parse_cell(page, place % RAW_PAGE_BYTES, &cell) || column >= cell.row.column_count)
		return -EBADMSG;

	uint64_t skipped = cell.starts[column], size = cell.starts[column + 1] - skipped;
	uint32_t next = cell.overflow_page;

	for (struct wire piece = cell.local;;) {
		struct wire before = wire_take(&piece, skipped);

		skipped -= wire_left(&before);
		buffer_append(blob, piece.at, MIN(wire_left(&piece), size - blob->size));
		if (blob->size == size)
			return 0;
		if (!next || next > raw_file_page_count(file))
			return -EBADMSG;
		r = raw_file_read(file, next, page);
		if (r < 0)
			return r;
		next = raw_number(page, PAGE_NUMBER_BYTES);
		piece = wire_over(page + PAGE_NUMBER_BYTES, OVERFLOW_BYTES);
	}
}
