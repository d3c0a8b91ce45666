/* The pages of an SQLite file and of its write-ahead log, read without SQLite. Nothing is created,
 * written or locked, so nobody may be writing the file. Any thread may read.
 * https://sqlite.org/fileformat.html describes both files. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

enum {
	RAW_PAGE_BYTES = 4096
};

struct raw_file;

/* With @skips_io_errors, what the disk refuses to read counts as zeroes. Returns 0 or -errno. */
int raw_file_open(const char *path, bool skips_io_errors, struct raw_file **out);
void raw_file_free(struct raw_file *file);
DEFINE_CLEANUP(raw_file)

/* Pages count from 1. */
uint32_t raw_file_page_count(const struct raw_file *file);
/* Reads the newest sound version of a page. One that is missing is zeroes. Returns 0 or -errno. */
int raw_file_read(const struct raw_file *file, uint32_t number, uint8_t page[RAW_PAGE_BYTES]);
/* Whether the log has committed transactions that SQLite would silently drop, since they lie
 * behind damage. An unfinished one at its end is no damage. */
bool raw_file_has_damaged_log(const struct raw_file *file);

/* Returns the big-endian number in @size bytes. */
static inline uint64_t raw_number(const uint8_t *bytes, size_t size)
{
	uint64_t number = 0;

	for (size_t i = 0; i < size; i++)
		number = number << 8 | bytes[i];
	return number;
}
